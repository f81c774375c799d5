"""Says whether a sentence denies the wording that a rule found in it.

A false alarm goes to a person, and a miss is approved. So a risk is excused only by a negation that plainly
governs it, while a protection is lost to one that may.
"""

from __future__ import annotations

import re

import regex

from .statements import EXCEPTION, ITEM

_NEGATOR = re.compile(
    r"(?i)(?:\b(?:not|never|neither|none|nothing|cannot)\b|n['’]t\b"
    r"|^no\b(?!\.| \d)|\bno(?= (?:event|circumstances?|right|time|way|case)\b| ?$))"
    r"(?! (?:be )?(?:\w+ than|(?:to )?exceed))"
)
_LIFTED = re.compile(
    r"(?i)\b(?:prevent|limit|restrict|prohibit|preclud|exclud|affect|refus|object|need|requir|liable)"
)
_ASIDE = re.compile(r"(?i)\b(not|never|circumstances|event)(?:, [^,;]{1,60},| ?[—–][^—–;]{1,60}[—–])")
_VERBS = re.compile(r"(?i)\b(?:not|never) (?:\w+, ){1,8}(?:(?:\w+ )?or )?$")
_NEW_THOUGHT = re.compile(
    r"(?i)[;,:]|\b(?:but|however|except|save|provided(?=,| that)|unless|although|because|then|so)\b"
    r"|\b(?:before|after)\b"
    r"|\b(?:and|or) (?=(?:\w+ ){0,3}(?:shall|will|may|must|is|are)\b|the\b|this\b)"
)
_CONDITION = re.compile(r"(?i)\b(?:if|when|where|while|should|until|which|who|that (?:is|are|has|does))\b")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_LEAD_IN = re.compile(rf"[:—–] (?={ITEM.pattern})")
_FORBIDS = re.compile(
    r"(?i)(?:\b(?:not|never|cannot|shall|will|may|must|to|do any of the following"
    r"|(?:shall|will|may) (?:the |either |any )?\w+)|n['’]t)$"
)
_APART = re.compile(
    r"(?i)[()\[\]|—―•…]|--|\s[-–/]|[-–]\s|(?<!\d)–"
    r"|\b(?:and|whose|whom|whereas|whereby|since|yet|though|thus|hence|therefore|despite|given|leaving)\b"
)
_CONTRAST = re.compile(r"(?i)not (?:the|its|their|your|our)\b")
_INDIRECT = re.compile(
    r"(?i)\b(?:appl[yi]|protect|cap\b|reduc|waive|relie[fv]|releas|disput|den[yi]|avoid|escap|overrid)"
)
_FINITE = re.compile(
    r"(?i)\b(?:shall|will|may|must|can|cannot|would|is|are|was|were|has|does|remains|\w+n['’]t)\b"
)


def may_be_negated(sentence: str, match: regex.Match[str]) -> bool:
    """Whether one "not", or its like, is in the same part of the sentence, with or without its brackets."""
    before, words = _before(sentence, match), match[0]
    readings = (_joined(before), words), (_unbracketed(_joined(before)), _unbracketed(words))
    return not _is_excepted(sentence, match) and any(_negation(*each, match) for each in readings)


def is_negated(sentence: str, match: regex.Match[str]) -> bool:
    """Whether one "not", or its like, plainly governs the match."""
    before, words = _before(sentence, match), _unbracketed(match[0])
    if len(parts := _LEAD_IN.split(before)) > 1 and not _FORBIDS.search(parts[-2]):
        before = parts[-1]  # "These terms are not negotiable:" denies none of them.
    found = _negation(_unbracketed(_joined(before)), words, match)
    if not found or _is_excepted(sentence, match) or _CONTRAST.match(found.string, found.start()):
        return False
    between = found.string[found.end() :]
    if found.string == words:
        # "Its liability for fees that it has not paid is unlimited" has two verbs.
        verbs = [each.start() for each in _FINITE.finditer(words)]
        attached = len(verbs) < 2 and all(each <= found.start() for each in verbs)
        # In "liability – not the fees – remains unlimited", it belongs to the aside.
        aside = _APART.search(words[: found.start()]) or words[: found.start()].endswith(", ")
        return attached and not aside
    if not between.strip():
        return True
    # "A Customer not in credit" denies no verb.
    verb = _FINITE.search(found.string[: found.start()]) or re.search(r"(?i)\bdo not|not to\b", found.string)
    if found[0].lower() == "not" and found.start() and not verb:
        return False
    if _APART.search(between) or _INDIRECT.search(between):
        return False
    # Two paragraphs of one table cell: "Fees are not refundable Unlimited liability".
    if re.match(r"[A-Z][a-z]", words) and re.search(r"\b[a-z]{5,}$", between):
        return False
    # "Neither party" and "in no event" come before their verb. A further verb is another statement's.
    own = 0 if re.fullmatch(r"(?i)not|never|cannot|n['’]t", found[0]) else 1
    return len(_FINITE.findall(f"{between} {words}")) <= own


def _before(sentence: str, match: regex.Match[str]) -> str:
    before = _ASIDE.sub(r"\1 ", sentence[max(0, match.start() - 600) : match.start()]).replace("  ", " ")
    return _VERBS.sub(lambda verbs: verbs[0].replace(",", ""), before)


def _joined(before: str) -> str:
    """The lead-in of a list, and then the last of its items."""
    lead, *lists = _LEAD_IN.split(before)
    return " ".join([lead, *(_last_item(each) for each in lists)])


def _last_item(items: str) -> str:
    first = ITEM.match(items)
    return re.split(r"\(?\b\w{1,4}\) |\d+(?:\.\d+)+\.? ", items[first.end() if first else 0 :])[-1]


def _unbracketed(text: str) -> str:
    """Without the brackets that close in it, two deep."""
    return _BRACKETS.sub("", _BRACKETS.sub("", text))


def _negation(before: str, words: str, match: regex.Match[str]) -> re.Match[str] | None:
    """The negation in the matched words or in their part of the sentence, if there is just one."""
    scope = " ".join(_NEW_THOUGHT.split(before)[-1].split()[-12:])
    # "If notice is not given it renews automatically", and "Nothing limits its right to sell the data".
    if _CONDITION.search(scope) or _LIFTED.search(scope) or re.search(r"(?i)\band$", scope):
        scope = ""
    found = list(_NEGATOR.finditer(scope))
    if not (_NEW_THOUGHT.search(words.replace(",", "")) or _CONDITION.search(words)):
        # A rule's own "no", as in "no refund", is what it looks for.
        inside = _NEGATOR.finditer(words)
        found += (each for each in inside if not re.search(rf"(?i)\b{each[0]}\b", match.re.pattern))
    return found[0] if len(found) == 1 else None


def _is_excepted(sentence: str, match: regex.Match[str]) -> bool:
    return bool(EXCEPTION.search(sentence[max(0, match.start() - 600) : match.end() + 600]))
