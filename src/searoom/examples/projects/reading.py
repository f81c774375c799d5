"""Reads a requirement by rules: each list item or sentence is cut into clauses, and those that it knows
give the estimate, skill, person, order and dates. The others are the title.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import count, islice
from typing import NamedTuple

from searoom import UsageError

from .dates import DATE, DAY, WEEKDAYS, counted, read_date
from .numbering import renumbered
from .ordering import hand_over, link
from .plans import MAX_DAYS, MAX_TASKS
from .requirement import Item, Requirement
from .tables import KEY, Row, listed
from .team import Team

MAX_TEXT = 50_000
MAX_ITEM = 1_000
VERBS = (
    "add|automate|build|configure|create|deploy|design|develop|document|draft|fix|implement|install|integrate"
    "|launch|make|migrate|move|order|paint|plan|prepare|publish|redesign|refactor|release|remove|replace|research"
    "|review|rewrite|set up|ship|test|train|translate|update|upgrade|write"
)
_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
NUMBERS = {"half a": 0.5, "a": 1, "an": 1} | {word: n for n, word in enumerate(_WORDS, 1)}
UNITS = {"h": 1 / 8, "d": 1, "w": 5, "m": 20}

_AMOUNT = (
    rf"(?P<low>\d{{1,6}} ?(?:-|–|to) ?)?(?P<amount>\d{{1,6}}(?:[.,]\d\d?)?|(?:{'|'.join(NUMBERS)})\b)"
    r" ?(?:(?P<working>working |business |work ?)|person[- ])?"
    r"(?P<unit>h|hrs?|hours?|d|days?|w|wks?|weeks?|months?)"
)
_WHEN = rf"(?:{DATE}|today|tomorrow|{'|'.join(WEEKDAYS)})"
_ESTIMATE = rf"(?:(?:it |this )?takes |in |est(?:imated?|\.)?:? |effort:? )?(?:about |around |~ ?)?{_AMOUNT}"
_ORDER = r"(?P<order>after|once|depends on|blocked by|before):? (?P<others>.+)"
_DUE = rf"(?:due by|due on|due date|due|by|deadline):? ({_WHEN})"
_VAGUE = r"\b(?:by|due) (?:the )?(?:next|this|end|start|early|mid|late|eo[dwm]|q[1-4])\b[^,]{0,30}"
_REQUIRES = r"\b(?:requires|needs|follows) (?=(?:t|#|task )?\d{1,3}(?:$|[,)]| and | ?[-–] ?\d))"
_WEEKS_AND_DAYS = r"\b(\d\d?) ?(?:w|wks?|weeks?) ?(?:and )?(\d\d?) ?(?:d|days?)\b"
_LIMIT = (
    r"(?:the |our |project )*(?:deadline|due date|due)(?: is| by| on|:)? (?P<end>.+)"
    r"|(?:(?:we|it|this|all|everything|the project|must|needs?|has|have|to|should|be|done|ready"
    rf"|finish|finished|complete|deliver) )*(?:by (?P<by>{_WHEN})|(?P<within>(?:with)?in {_AMOUNT}))"
    rf"|(?:we |work |the project )?start(?:s|ing| date)?(?:: (?P<start>.+)|(?: on| is)? (?P<on>{_WHEN}))"
)
_MARK = (
    rf"(?:[-*+•–▪]|\(?(?P<label>\d{{1,3}}(?:\.\d+)*|[a-z]|{KEY})[.)]|(?P<nested>\d+(?:\.\d+)+)"
    r"|(?P<own>T\d{1,3}):)"
    r" (?:\[(?P<ticked>[ x])\] )?(?:(?P<key>T\d{1,3})[:.)] )?"
)
_STEP = r"(?! (?:aid|steps?|page|button|version|name|day|week|month|quarter|year)\b)"
"""What tells "Next build it" from "Next steps page"."""
_LEAD = (
    rf"(?:please|first{_STEP}|and|also|(?P<then>then|next{_STEP}|after that)|(?P<last>finally|lastly))"
    r"(?:[,:] *| +|$)"
)
_FIELD = r"skills?:|owner:|assigned to "
_DETAIL = rf"{_ESTIMATE}\b|{_ORDER}|{_FIELD}"
_SENTENCES = (
    r"(?<=[.!?;]) (?![^()]{0,200}\)|[^\[\]]{0,200}\])(?=\D)|(?:,|,? and) (?=then )"
    r"|(?<=\))(?:,? and|,) (?=(?!after|once|before|depends)[^,()]{1,200}\(\d)"  # "a (1 day), b (2 days)"
)
_BARE = r"\b([^\W\d]+) (?=\d+ ?(?:d|days?|h|hours?|w|weeks?)(?:$|,| after ))"
_JOINING = "for|in|to|of|at|by|after|before|every|than|within|last|next|takes|about|around|over|least"
"""After these, as in "Keep logs for 30 days", a bare length of time is no estimate of its own."""
_CONTEXT = (
    r"[\W\d]*(?:open |key |success )?(?:goals?|background|context|overview|questions|risks|assumptions|notes"
    r"|stakeholders|metrics|acceptance criteria|references)\W*"
)
"""Under these headings, a list is about the work, and is not the work."""
_OUT = r"\b(?:out of scope|not in scope|non-goals)\b"
_NO_WORK = r"(?:n['’]t|\bnot|\bno|\bno longer) (?:need|want)|\bneeds? not?\b|\bT\d+\b"
"""With no estimate, a sentence that has this turns work down, or is about a task that exists."""
_SKILL = r"(?:needs |requires )?((?=.*[^\W\d])[\w.][\w+#/&.-]*(?: [\w+#/&.-]+){0,3})"
_REMARK = (
    r"(?:^| )(?:an?|the|is|are|be|if|to|for|with|without|not|no|only|see|per|each|or|by|due|at|in|on|as"
    r"|including|incl\.?|maybe|\d+)(?: |$)"
)
"""What tells "if time allows" from "machine learning"."""
_STRUCK = r"~~[^~]+~~(?: ?\(|$)"


class _Piece(NamedTuple):
    text: str
    """A ticked item has none."""
    label: str | None
    """An item's number, which may be empty. A sentence has None."""
    row: Row | None = None


def read(texts: Sequence[str], team: Team, today: date) -> Requirement:
    """One requirement from its parts, such as a file and a message."""
    if sum(map(len, texts)) > MAX_TEXT:
        raise UsageError(f"The requirement has over {MAX_TEXT:,} characters. Plan it in parts.")
    found = Requirement(team, today)
    parts = [list(_pieces(text, found.notes)) for text in texts]
    for side in ("start", "end"):
        parts = [[each for each in part if each.row or not _limit(each.text, found, side)] for part in parts]
    for part in parts:
        has_list = any(each.text and each.label is not None for each in part)
        for each in part:
            _take(each, has_list, found)
    unlinked = [link(item, found) for item in found.items]
    for item, words in zip(found.items, unlinked, strict=True):
        item.title += words
    return found


def _take(given: _Piece, has_list: bool, found: Requirement) -> None:
    """Beside a list, a sentence is a task only if it has an estimate."""
    piece, label, row = given
    own = re.fullmatch(r"[Tt](\d{1,3})", label or "")
    number = (
        int(own[1]) if own and all(each.id != f"T{int(own[1])}" for each in found.items) else found.count + 1
    )
    if label is not None and not piece:
        found.count = max(found.count, number)
        found.ticked |= {f"t{number}", label.lower() or f"{number}"}
        return
    item, notes = Item(f"T{number}", own[1] if own else label or ""), list[str]()
    opening = r"(?i)^(?:please,? )?plan\b[^:(]{0,60}: (?=\D)"
    if row:
        _fill_row(item, row, found, notes)
    else:
        _fill(item, re.sub(opening, "", piece) if label is None else piece, found, notes)
    detail = re.match(_DETAIL, piece, re.I) and (not item.title or re.match(_FIELD, piece, re.I))
    if found.items and detail and not row:
        _fill(found.items[-1], piece, found, found.notes)  # "It takes 3 days." is about the task before.
        return
    if label is None and hand_over(item, found):
        return
    wanted = re.match(rf"({VERBS})\b|.*\b(must|should|shall|needs?|want)\b", item.title, re.I)
    work = not has_list and (wanted or item.skill) and not re.search(_NO_WORK, item.title, re.I)
    prose = not row and not piece.endswith("?") and (item.days or work)
    if re.fullmatch(r"\W*|[Tt]\d+", item.title) or not (label is not None or prose):
        found.unread.append(piece)
    elif len(found.items) == MAX_TASKS or len(piece) > MAX_ITEM:
        raise UsageError(f"A plan has up to {MAX_TASKS} tasks of {MAX_ITEM:,} characters. Plan it in parts.")
    else:
        found.items.append(item)
        found.count = max(found.count, number)
        found.notes += notes


def _pieces(text: str, notes: list[str]) -> Iterator[_Piece]:
    """The list items, rows and sentences."""
    blocks, skipping, context, joins = list[_Piece](), False, False, False
    depth = 0  # Of the heading "Out of scope", whose subheadings are out too.
    closed = math.inf  # The indent of a ticked item with an estimate, whose remarks are no tasks either.
    above = list[tuple[int, int]]()  # The indent and the place of each item that the next may be under.
    text = re.sub(r"(?m)^(\w.{0,100})\n[=-]{3,}$", r"# \1", "\n".join(text.splitlines()))
    for raw in listed(renumbered(_outside_code(text, notes)), notes):
        if isinstance(raw, Row):
            blocks += _row_pieces(raw, skipping, context, notes)
            above, joins = [], False
            continue
        line = " ".join(re.sub(r"\*\*|`", "", raw).split())
        mark = re.match(_MARK, line, re.I)
        bold = skipping and re.fullmatch(r"\*\*[^*\d]+\*\*", raw.strip())
        heading = line.startswith("#") or (line.endswith(":") and not (mark and _sized(line)))
        if heading := heading or bool(bold or re.fullmatch(rf"\W*{_OUT}\W*", line, re.I)):
            level = len(line) - len(line.lstrip("#"))
            if not 0 < depth < level:
                skipping = bool(re.search(_OUT, line, re.I))
                depth = level if re.match(rf"[\W\d]*{_OUT}", line, re.I) else 0
            context, above, closed = bool(re.fullmatch(_CONTEXT, line, re.I)), [], math.inf
            if mark or _sized(line) or re.search(rf"\b(?:{_ORDER}|{DATE})", line[:MAX_ITEM], re.I):
                notes.append(f'Read only as a heading: "{line:.100}"')
        elif (skipping and line) or re.match(rf"\W*{_OUT}:", line, re.I):
            notes.append(f'Left out, as out of scope: "{line:.100}"')
        elif mark:
            said, indent = line[mark.end() :].rstrip(":"), len(wide := raw.expandtabs()) - len(wide.lstrip())
            above = [each for each in above if each[0] < indent]
            parent = blocks[above[-1][1]][0] if above else ""
            closed = closed if indent > closed else math.inf
            label = mark["key"] or mark["own"] or mark["label"] or mark["nested"] or ""
            if (mark["ticked"] or " ") != " " or re.match(_STRUCK, said):
                notes.append(f'Left out, as {"struck out" if "~~" in said else "ticked"}: "{line:.100}"')
                blocks += [_Piece("", label)] * (not _sized(parent) and indent <= closed)
                joins, closed = False, min(closed, indent) if _sized(said) else closed
                continue
            if indent > closed and not _sized(said):
                notes.append(f'Left out, with the item above it: "{line:.100}"')
                joins = False
                continue
            if _sized(parent) and re.fullmatch(_DUE, said, re.I):  # The item's date, not the project's.
                blocks[above[-1][1]] = _Piece(f"{parent}, {said}", blocks[above[-1][1]].label)
                continue
            if parent and _sized(said) and not _sized(parent) and not re.match(_DETAIL, said, re.I):
                blocks[above[-1][1]] = _Piece(parent, None)  # It only names a group of tasks.
            remark = not _sized(said) and (context or _sized(parent) or said.endswith("?"))
            above.append((indent, len(blocks)))
            blocks.append(_Piece(said, None if remark else label))
        elif joins and line and (raw[0].isspace() or line[0].islower()) and not _whole(blocks[-1][0], line):
            blocks[-1] = _Piece(f"{blocks[-1].text} {line}", blocks[-1].label)
        elif re.search(r"\w", line):
            blocks.append(_Piece(line, None))
        joins = bool(line and blocks) and not heading
    for block, label, row in blocks:
        sentences = re.split(_SENTENCES, block) if label is None and not row else [block]
        yield from (_Piece(each.strip(" .;!"), label, row) for each in sentences)


def _row_pieces(row: Row, skipping: bool, context: bool, notes: list[str]) -> list[_Piece]:
    if skipping:
        notes.append(f'Left out, as out of scope: "{row.title:.100}"')
        return []
    if row.over or re.match(_STRUCK, row.title):
        notes.append(f'Left out, as {"ticked" if row.over else "struck out"}: "{row.title:.100}"')
        return [_Piece("", row.label)]
    text = f"{row.title}; {row.clauses}"
    return [_Piece(text, None if context and not _sized(text) else row.label, row)]


def _outside_code(text: str, notes: list[str]) -> list[str]:
    """A requirement that is all in one fence was pasted so, and is read."""
    parts = re.split(r"(?m)^ *```[^`\n]*$", text)
    if len(parts) % 2 and any(map(str.strip, parts[::2])):
        notes += [f'Left out, as code: "{" ".join(each.split()):.100}"' for each in parts[1::2]]
        parts = parts[::2]
    return "".join(parts).splitlines()


def _sized(line: str) -> bool:
    return bool(re.search(rf"{_AMOUNT}\b", line[-MAX_ITEM:], re.I))


def _whole(*lines: str) -> bool:
    """Whether each line stands alone, so that the second is not the first one wrapped."""
    return all(map(_sized, lines)) or bool(re.fullmatch(_LIMIT, lines[-1][:MAX_ITEM], re.I))


def _limit(piece: str, found: Requirement, side: str) -> bool:
    """Takes a sentence that gives the project's start, or its end."""
    said = re.fullmatch(_LIMIT, piece[:MAX_ITEM], re.I)
    if not said or bool(start := said["start"] or said["on"]) != (side == "start"):
        return False
    when = start or said["end"] or said["by"] or said["within"]
    since = found.start or found.today
    if span := re.fullmatch(rf"(?:(?:with)?in )?{_AMOUNT}", when, re.I):
        days = _amount(span) * {"h": 1 / 24, "d": 1, "w": 7, "m": 30}[span["unit"][0].lower()]
        ahead = (since + DAY * n for n in count())
        counts = (each for each in ahead if each.weekday() < 5 or not span["working"] or "w" in span["unit"])
        day = next(islice(counts, max(math.ceil(min(days, 9999)) - (side == "end"), 0), None))
    elif said["end"] and not re.search(rf":|\d|{_WHEN}", piece, re.I):
        return False  # "Due diligence on the vendor"
    else:
        day = read_date(when, since)
    if not re.search(r"\d{4}", when):
        found.notes.append(f'"{piece}" is read as {day}.')
    if (known := found.start if side == "start" else found.deadline) and known != day:
        raise UsageError(f"The requirement gives both {known} and {day} as its {side}. Keep one.")
    found.start, found.deadline = (day, found.deadline) if side == "start" else (found.start, day)
    return True


def _amount(found: re.Match[str]) -> float:
    return NUMBERS.get(found["amount"].lower()) or float(found["amount"].replace(",", "."))


def _fill_row(item: Item, row: Row, found: Requirement, notes: list[str]) -> None:
    item.title = row.title
    item.order += [("after", row.after[:MAX_ITEM])] * bool(row.after)
    _fill(item, row.clauses, found, notes)
    if not item.days and (own := re.search(rf" \(({_AMOUNT})\)$", row.title[:MAX_ITEM], re.I)):
        item.title = item.title.replace(own[0], "")
        _clause(item, own[1], found, notes, named=True)


def _fill(item: Item, piece: str, found: Requirement, notes: list[str]) -> None:
    piece = piece[:MAX_ITEM]
    while lead := re.match(_LEAD, piece, re.I):
        item.order += [("after", "previous")] * bool(lead["then"]) + [("after", "above")] * bool(lead["last"])
        piece = piece[lead.end() :]
    opens = rf"(?:after|once|before|depends on|takes) |(?<!due )by {_WHEN}|@\w|in {_AMOUNT}\b"
    inline = rf"(?<=\w)(?<!^it)(?<!^this)(?<!\bnot) (?={opens})"
    cut = rf"[()\[\]|;]|,(?! \d{{4}}\b)(?: |(?!\d))|\. (?=\D)| [-–—] |{inline}"
    piece = re.sub(r"\b(?:(?:est|estimated?|effort):|(?:which|that) takes) ", "takes ", piece, flags=re.I)
    piece = re.sub(
        r"(?i)\b(?:(?:must|should|do) not|can ?not|not) (?:start |begin )?before ", "after ", piece
    )
    piece = re.sub(_REQUIRES, "after ", piece, flags=re.I)
    piece = re.sub(_WEEKS_AND_DAYS, lambda n: f"{int(n[1]) * UNITS['w'] + int(n[2])} days", piece, flags=re.I)
    piece = re.sub(rf": (?=(?:about |~)?{_AMOUNT}\b)", ", ", piece, flags=re.I)
    piece = re.sub(
        _BARE, lambda bare: bare[0] if re.fullmatch(_JOINING, bare[1], re.I) else f"{bare[1]}, ", piece
    )
    words, at, ordering = [item.title] * bool(item.title), 0, False
    unknown = dict[int, str]()  # Which of the title's clauses may be a skill that nobody has.
    for edge in [*re.finditer(cut, piece, re.I), None]:
        clause, before = piece[at : edge.start() if edge else None].strip(), piece[:at]
        at, orders = edge.end() if edge else at, len(item.order)
        if not clause or _clause(item, clause, found, notes, named=bool(words)):
            ordering = len(item.order) > orders
        elif ordering and words and before.rstrip().endswith(","):
            item.order.append((item.order[-1][0], clause))  # "after the page, the API and the guide"
        else:
            if skill := _unknown_skill(clause, piece, len(before)):
                unknown[len(words)] = skill
            words.append(clause)
    if unknown and not item.skill:  # That nobody has it must not pass for "anyone can".
        item.skill = unknown[min(unknown)]
        del words[min(unknown)]
    title = ", ".join(words)
    if not item.title and (vague := re.search(_VAGUE, title, re.I)):
        notes.append(f'{item.id}: "{vague[0]}" is no exact date, so it sets none. Write it as 2027-03-31.')
    item.title = title[:1].upper() + title[1:]


def _unknown_skill(clause: str, piece: str, at: int) -> str:
    """One word in any brackets of a task that has an estimate, or a few in the estimate's own."""
    said = re.fullmatch(_SKILL, clause.lower())
    around = (each[0] for each in re.finditer(r"[(\[][^)\]]*", piece) if each.start() < at <= each.end())
    if not (said and (brackets := next(around, ""))) or (" " in said[1] and re.search(_REMARK, said[1])):
        return ""
    return said[1] if _sized(piece if re.fullmatch(r"[^\W\d][\w+#-]*", said[1]) else brackets) else ""


def _clause(item: Item, clause: str, found: Requirement, notes: list[str], *, named: bool) -> bool:
    if said := re.fullmatch(_ESTIMATE, clause, re.I):
        if item.days:
            raise UsageError(f'{item.id} has a second estimate, "{clause}". Write one task a line.')
        exact = _amount(said) * UNITS[said["unit"][0].lower()]
        if not 0 < exact <= MAX_DAYS:
            raise UsageError(
                f'{item.id} takes "{clause}". Give each task up to {MAX_DAYS} days, or split it.'
            )
        item.days = math.ceil(exact)
        if clause.lower().startswith("in "):  # Or it is part of the work: "Delete accounts in 30 days".
            notes.append(f'{item.id}: "{clause}" is read as its estimate.')
        if exact != item.days or said["unit"][0].lower() != "d" or said["low"]:
            notes.append(f'{item.id}: "{clause}" counts as {counted(item.days)}.')
    elif said := re.fullmatch(_ORDER, clause, re.I):
        item.order.append((said["order"].lower(), said["others"]))
    elif said := re.fullmatch(_DUE, clause, re.I):
        item.due = read_date(said[1], found.start or found.today)
        notes += [f'{item.id}: "{clause}" is read as {item.due}.'] * (not re.search(r"\d{4}", clause))
    elif not named:
        return False
    elif (said := re.fullmatch(r"(skills?:? |needs )?(.+)", clause.lower())) and (
        said[2] in found.team.skills or (said[1] or "").startswith("skill")
    ):
        if item.skill:
            raise UsageError(f"{item.id} names {item.skill} and {said[2]}. Write a task for each skill.")
        item.skill = said[2]
    elif said := re.fullmatch(r"(?:(@|owner: |assigned to )|by |for )?(.+)", clause, re.I):
        person = found.team.find(said[2])
        if said[1] and not person:
            raise UsageError(f'{item.id} is for "{said[2]}". The team is {", ".join(found.team.people)}.')
        if person and item.person not in (None, person):
            raise UsageError(f"{item.id} names {item.person} and {person}. Write a task for each person.")
        item.person = person or item.person
        return bool(person)
    return True
