"""Patterns that read plain English requests. They only propose: the gate and the customer decide."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence

MAX_READ = 2000
EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]+(?:\.[\w-]+)+")
ORDER_ID = re.compile(r"#[\w-]*\d[\w-]*|\b[A-Za-z]{1,3}-?\d{4,}\b|(?<=order )\d{3,}\b")
ADDRESS = re.compile(
    r"(?P<address1>(?i:\bp\.? ?o\.? box \d{1,8})|(?i:\b(?:apt|apartment|flat|suite|unit)\.? #?\w{1,6},? )?"
    r"(?<![\w#])\d[\w-]{0,9} (?!(?:to|from|for|and|is|with) )"
    r"(?:\d/\d )?(?:[^\W\d]|\d{1,3}(?i:st|nd|rd|th)\b)[^,\n]{1,60}), *"
    r"(?:(?P<address2>[^,\n]{1,60}), *)??"
    r"(?P<city>[^,\n\d]{2,40}), *(?P<state>[A-Za-z][A-Za-z ]{1,19}),? +(?P<zip>\d{5}(?:-\d{4})?)\b"
    r"(?:, *(?P<country>(?!Thank|Please|Cheers|I\b)[A-Z][A-Za-z]*(?: [A-Z][a-z]+)*))?"
)
_NAME = r"([^\W\d_][\w'’-]*) ((?:(?:de|van|von|da|di|la|der) )*[^\W\d_][\w'’-]*)"
_CHANGE = r"\b(change|update|switch|modify|correct|fix|use|set)\b[^.?!]*"
_WRITES = {
    "cancel": r"\bcancel\b(?! (my|the) (account|newsletter|subscription|membership))",
    "return": r"\breturn\b|\bsend\b[^.?!]*\bback\b",
    "exchange": rf"\b(exchange|swap)\b|{_CHANGE}\b(items?|size|colou?r)\b",
    "address": rf"{_CHANGE}(?<!email )(?<!e-mail )\baddress\b|\bnew address\b|\bmoved\b"
    r"|\b(ship|send|deliver)\b[^.?!]* to (\d|my \w+ address)",
    "payment": rf"{_CHANGE}\bpayment\b|\bpay\b[^.?!]*\b(with|by|using)\b",
}
_OTHERS = {
    # "Your staff sent the wrong size" speaks of people, and asks for none.
    "person": r"(?<!\bmy )(?<!\bour )\b(human|representative|manager|staff)\b"
    r"(?! (error|said|told|promised|gave|sent|packed|shipped|charged|is|are|was|were|has|have|had)\b)"
    r"|\b(talk|speak)\b[^.?!]*\b(person|someone|agent)\b",
    "yes": r"^\W*(y|yes|ok|okay|confirm\w*|go ahead)( please)?\W*$",
    "help": r"^help\W*$|\bwhat can you do\b",
    "thanks": r"^\W*((ok|okay|great|many|thanks?|you|a lot|so much|cheers|bye|goodbye)\b\W*)+$",
    "rules": r"\bpolicy\b",
    "return": r"\brefund\b|\bmoney back\b",
    "recommend": r"\b(recommend|suggest|looking for|do you (sell|have|stock)|how much (is|are) (the|an?)\b)",
    "exchange": r"\b(change|replace)\b(?! my (e-?mail|name|password|phone|mind)).* (to|for|with)\b",
    "profile": r"\b(profile|balance|my (account|address|details|payment methods))\b",
    "orders": r"\b(orders?|status|track\w*|shipped|arrived?|never (got|received))\b"
    rf"|\bwhere('s| is| are)? (my|it)\b|{ORDER_ID.pattern}",
}
_VERB = r"(?:cancel|return|exchange|swap|refund|change|update|switch|replace|send|ship|pay)"
_REST = r"(?:(?! (?:but|just|only|so|and|instead|please|i) )[^.,;?!])*"
_NOT = (
    r"\b(?:(?:do|did|wo|would|should)n['’]?t|(?<!if )(?<!why )not|never|no need|no longer)"
    r"(?: (?:ever|really|want|wish|need|like|mean|intend|going|trying|ask|asked|asking|you|for|to|an?)){0,5}"
    rf" (?:{_VERB}|human)\b"
)
_NEGATED = re.compile(_NOT + _REST)
# Each of these names a change, and asks for none.
_ABOUT = rf"(?=[^.,;?!]*\b(?:{_VERB}|moved|money back)\b)[^.,;?!]*"
_PROGRESS = re.compile(
    r"\b(did you|have you|where('s| is) my|status of my) (cancel|return|exchange|refund)"
    rf"|\b(when (will|do|does|is)|why (did|was|is|has))\b{_ABOUT}|(^|[.,:?!])\W*(has|was|did)\b{_ABOUT}\?"
)
_RULES = re.compile(
    r"\b(returns?|refund|exchange|cancellation|your) (policy|rules)\b|\bcan i \w+ an (order|item)\b"
    rf"|\b(what (happens|if)|how (long|much|many)|(will|would) i)\b{_ABOUT}"
)
_SPARED = re.compile(
    # In "Don't return the jacket, swap it", the jacket is still what is meant.
    rf"(?i)({_NOT}(?!.*\b{_VERB} (?:it|them)\b){_REST}"
    r"|(?:\b(?:except|apart from|other than|keep(?:ing)?|(?:but|and|is|are) not|(?<=thing )but)|(?:^|, )not"
    rf"|\bnot(?= (?:the|my|order) | #))\b{_REST}|\b\w+ (?:is|are) (?:fine|ok|okay)\b(?! but))"
)
_INVOLVED = re.compile(r"\b(if|unless|otherwise|except|but|also|then|cheap\w*|most|least|how|why|policy)\b")
_WAYS_TO_PAY = re.compile(r"(?i)\b(pay ?pal|gift[ _-]?card|visa|master ?card|amex|discover|cash|bank)\b")
_AMOUNT = r"\d[\d,]{0,12}(?:\.\d+)?"
_LEAST, _MOST = rf"(?P<min_price>{_AMOUNT})", rf"\$?(?P<max_price>{_AMOUNT})"
_ABOVE, _BELOW = "(?:over|above|more than)", "(?:under|below|less than)"
# A lowest price needs its "$", since "over 20 litres" is a size. Each match is cut out before the next.
_PRICES = (
    rf"(?:between |from )?\${_LEAST} ?(?:and|to|-|–) ?{_MOST}",
    rf"\b(?:no|not|nothing) {_BELOW} \${_LEAST}",
    rf"\b(?:(?:no|not|nothing) {_ABOVE}|{_BELOW}|up to|at most) {_MOST}",
    rf"\b(?:{_ABOVE}|at least) \${_LEAST}",
)
_FILLER = (
    "swap exchange change replace need want like i'd me it one that this some same another new"
    " size colour color version instead please thanks but"
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_SAME = {"small": "s", "medium": "m", "large": "l", "gray": "grey", "tshirt": "shirt", "giftcard": "gift"}


def requests(text: str) -> list[str]:
    """The changes that a message asks for, or else the first other thing."""
    text = _NEGATED.sub("", EMAIL.sub("", text).lower().replace("’", "'"))
    text = _RULES.sub("policy", _PROGRESS.sub("status ", text))
    writes = [name for name, pattern in _WRITES.items() if re.search(pattern, text)]
    if {"exchange", "payment"} <= {*writes}:
        writes.remove("payment")  # It says how to pay the difference.
    others = [name for name, pattern in _OTHERS.items() if re.search(pattern, text)]
    return others[:1] if "person" in others else writes or others[:1]


def is_plain(text: str) -> bool:
    """Whether patterns are likely to get all of it: one short request, with no conditions."""
    simple = len(text) < 250 and len(order_ids(text)) < 2 and not _INVOLVED.search(text.lower())
    found = requests(text)
    # That a message mentions an order or an account does not say what it wants done with it.
    vague = found in (["orders"], ["profile"]) and not re.search(r"\b(where|show|list|track)\b", text, re.I)
    return simple and len(found) == 1 and found != ["yes"] and not vague


def order_ids(text: str, own: Sequence[str] = ()) -> list[str]:
    """Each id in the text, spelt as in `own` if it is one of those, whatever its case and its prefix."""
    spelling = {key.lstrip("#").casefold(): key for key in own}
    digits = [re.sub(r"\D", "", key) for key in own]
    spelling = {
        each: key for each, key in zip(digits, own, strict=True) if digits.count(each) == 1
    } | spelling
    text = ADDRESS.sub("", EMAIL.sub("", text))
    tokens = (each for each in re.findall(r"[^\W\d][\w-]*\d\b", text) if each.casefold() in spelling)
    said = [*tokens, *ORDER_ID.findall(text)]
    return [*dict.fromkeys(spelling.get(each.lstrip("#").casefold(), each) for each in said)]


def without_email(text: str) -> str:
    return re.sub(rf"(?i)(\b(i['’]m|i am|my email is) )?{EMAIL.pattern}( here)?[.,]?", "", text).strip()


def spared(text: str) -> tuple[str, str]:
    """What a request is about, and what it says to leave alone, as in "everything except the jacket"."""
    return _SPARED.sub("", text), " ".join(_SPARED.findall(text))


def gives_up(text: str) -> bool:
    if re.search(
        rf"{_NOT}( it| that| anything| (the|my) order)?( any ?more| after all)?([.,;!]|$)", text, re.I
    ):
        return not {*requests(text)} & {*_WRITES, "person"}
    wrong = r"(no\W+|(no\W+)?(that|this)(['’]s| is) )(the )?wrong (order|one|item)"
    ends = rf"\W*(never ?mind|forget (it|that)|stop|leave it|no thanks|none|{wrong})\b"
    return bool(re.match(ends, text, re.I))


def address(text: str) -> dict[str, str] | None:
    """The parts of the first address that is not given as the old one."""
    for found in ADDRESS.finditer(text):
        if not re.search(
            r"\b(from|not|not to|was|instead of|old \w+( is)?):? $", text[: found.start()], re.I
        ):
            return {name: part.strip() for name, part in found.groupdict("").items()}
    return None


def payment(text: str) -> str:
    """The words that may name a way to pay. That something was a gift does not."""
    return re.sub(r"(?i)store credit", "giftcard", re.sub(r"(?i)\bgift\b(?![ _-]card)", "", spared(text)[0]))


def names_payment(text: str) -> bool:
    return bool(_WAYS_TO_PAY.search(payment(EMAIL.sub("", text))))


def replacement(text: str) -> list[set[str]]:
    """The words of each clause that may describe the new item."""
    said = re.split(r"\b(?:for|to) (?=.)", spared(without_email(text))[0])[-1]
    clauses = re.split(r"(?i)[,;!?]|\.(?!\d)| (?:and|as|because|since|using|from|on) ", said)
    return [words(each) for each in clauses]


def only(said: set[str], known: str) -> bool:
    return said <= words(f"{known} {_FILLER}")


def credentials(text: str, asked: bool = False) -> dict[str, str]:
    """An email, or what there is of a name and a zip code. A bare name is read only when it was asked for."""
    if email := EMAIL.search(text):
        return {"email": email[0].lstrip("'")}
    text, found = ORDER_ID.sub("", text), {}
    if code := re.search(r"(?:zip|post) ?(?:code)?(?: is|:)? (\d[\d-]*\d)", text, re.I) or re.search(
        r"(?<![$\w])(\d{5}(?:-\d{4})?)\b", ADDRESS.sub("", text)
    ):
        found["zip"] = code[1]
    for name in re.finditer(rf"\b(name is|i am|i['’]m|this is|it['’]s) {_NAME}", text, re.I):
        if name[1].lower() == "name is" or name[2][0].isupper() or (asked and code):
            return found | {"first_name": name[2], "last_name": name[3]}
    if asked and (bare := re.match(rf"\W*{_NAME}(?=\s*([,.\d]|$|zip))", text, re.I)):
        found |= {} if "zip" in bare[0].lower() else {"first_name": bare[1], "last_name": bare[2]}
    return found


def reason(text: str) -> str | None:
    text = re.sub(r"(?i)(n['’]t|\b(not|no|nothing))( an?| by| is)? (mistake|accident|wrong)", "", text)
    if re.search(r"mistake|accident|wrong|twice", text, re.I):
        return "ordered by mistake"
    unwanted = r"no longer|any ?more|(n['’]?t|not) (need|want)|changed my mind"
    return "no longer needed" if re.search(unwanted, text, re.I) else None


def search(text: str) -> tuple[str, dict[str, float]]:
    """What the customer is looking for, and its `min_price` and `max_price` where they give them."""
    text = EMAIL.sub("", text)
    prices: dict[str, float] = {}
    for pattern in _PRICES:
        if found := re.search(pattern, text, re.I):
            prices |= {name: float(each.replace(",", "")) for name, each in found.groupdict().items()}
            text = text.replace(found[0], "")
    text = spared(text)[0]
    anything = prices and re.search(r"(?i)\b(some|any)thing(\W|and|but|for)*$", text)
    return "" if anything else text, prices


def words(text: str) -> set[str]:
    """Words in a form that can be compared: "Large boots" meets "boot's" and "L"."""
    text = re.sub(r"['’]s\b", "", unicodedata.normalize("NFKC", text).casefold())
    found = re.findall(r"\w+(?:['’.]\w+)*", text)
    stems = {_SAME.get(each, each.removesuffix("s") if len(each) > 3 else each) for each in found}
    return stems - {"a", "an", "the", "to", "for", "of", "and", "my", "i", "no", "yes", "with", "in", "on"}


def best(text: str, labels: Iterable[str]) -> list[int]:
    """The places of the labels that share the most words with the text, if any shares one."""
    said = words(text)
    scores = [len(said & words(label)) for label in labels]
    return [place for place, score in enumerate(scores) if score and score == max(scores)]


def named(text: str, names: Sequence[str]) -> list[int]:
    """The places of the names whose last word is said. Of those that share it, the fullest matches."""
    said = words(text)
    heads = [words(name.rpartition(" ")[2]) for name in names]
    scores = [len(said & words(name)) * (head <= said) for name, head in zip(names, heads, strict=True)]
    return [
        place
        for place, score in enumerate(scores)
        if score and not any(other > score and heads[n] == heads[place] for n, other in enumerate(scores))
    ]


def hinted(text: str, names: Sequence[str], places: Sequence[int]) -> bool:
    """Whether the text has a word of a name that is not at `places`, as "vacuum" is of "Vacuum Cleaner"."""
    said = words(text).difference(*(words(names[place]) for place in places))
    return any(said & words(f"{name} {name.replace(' ', '')}") for name in names)


def numbers(text: str, count: int) -> list[int]:
    """The places that a reply such as "2" or "1 and 3" picks from a numbered list."""
    text = text.lower().replace("last", str(count))
    for number, word in enumerate(_ORDINALS, 1):
        text = text.replace(word, str(number))
    if not re.fullmatch(r"(\d{1,3}\b|and|number|please|the|one|[\s,.&])+", text):
        return []
    picked = [int(each) - 1 for each in dict.fromkeys(re.findall(r"\d+", text))]
    return picked if all(0 <= each < count for each in picked) else []
