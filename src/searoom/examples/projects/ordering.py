"""Works out which tasks are meant by words such as "after 1-3" and "before the launch"."""

from __future__ import annotations

import re

from searoom import UsageError

from .requirement import Item, Requirement, stems

_ONLY_ORDERS = r"(?i)(.+?)(?: (?:must|should|can|only|has to|needs to))* (?:comes?|happens?|starts?|be done)"


def hand_over(sentence: Item, found: Requirement) -> bool:
    """Gives the order in "The page must come after the logo" to the page, if that is one known task."""
    said = re.fullmatch(_ONLY_ORDERS, sentence.title)
    if not (said and sentence.order) or sentence.days or sentence.due or sentence.person or sentence.skill:
        return False
    meant = _closest(said[1], found.items, found.items)
    if len(meant) == 1:
        meant[0].order += sentence.order
    return len(meant) == 1


def link(item: Item, found: Requirement) -> str:
    """Sets the order, and returns the words that set none, which belong to the title."""
    at, unlinked = found.items.index(item), ""
    others = [each for each in found.items if each is not item]
    for order, phrase in dict.fromkeys(item.order):
        exact = [each for each in others if stems(each.title) == stems(phrase)]
        for part in [phrase.strip()] if exact else _parts(phrase, found.count):
            if keyed := [
                each for each in others if part[:1].isalpha() and each.label.lower() == part.lower()
            ]:
                meant = keyed
            elif part.lower() in ("previous", "that", "above", "the above"):
                meant = found.items[:at] if "above" in part.lower() else found.items[:at][-1:]
            elif both := re.fullmatch(r"(?:(both)|them|they|these|those)(?: are \w+)?", part, re.I):
                meant = found.items[:at][-2 if both[1] else 0 :]
            elif re.fullmatch(r"(everything|all)( else| others| the rest)?( is done)?", part, re.I):
                meant = others
            elif number := re.fullmatch(r"(?:(t)|#|task |item |step )?(\d+(?:\.\d+)*)", part, re.I):
                if not number[1] and any(each.label for each in found.items):
                    meant = _labelled(number[2], item, found)
                else:
                    meant = [each for each in others if each.id[1:] == number[2]]
            else:
                meant = exact or _closest(part, others, found.items[:at] if order != "before" else others)
                if meant and not exact:
                    found.notes.append(
                        f'{item.id}: "{part}" is read as {", ".join(each.id for each in meant)}.'
                    )
            if not meant and part != "previous" and part.lower() not in found.ticked:
                found.notes.append(f'{item.id}: "{order} {part}" names no other task, so it sets no order.')
                unlinked += f" {order} {part}"
            for first, second in ((item, each) if order == "before" else (each, item) for each in meant):
                second.after += [first.id] * (first.id not in second.after)
    return unlinked


def _labelled(number: str, item: Item, found: Requirement) -> list[Item]:
    """Where several lists count from 1, the item's own is meant."""
    meant = [each for each in found.items if each is not item and each.label == number]
    if item.label.isdecimal() and number.isdecimal():
        own = f"T{int(item.id[1:]) + int(number) - int(item.label)}"
        if {own.lower(), number} <= found.ticked:
            return []
        meant = [each for each in meant if each.id == own] or meant
    if len(meant) > 1:
        ids = " or ".join(each.id for each in meant)
        raise UsageError(f"{item.id} names {number}, which could mean {ids}. Write one of those instead.")
    return meant


def _parts(phrase: str, highest: int) -> list[str]:
    """Each thing that a phrase lists, with a range of tasks spelled out."""
    parts = list[str]()
    for part in map(str.strip, re.split(r"(?:^| )and |[,&+] ?", phrase, flags=re.I)):
        span = re.fullmatch(r"(?i)(t?)(\d\d?) ?(?:-|–|to) ?t?(\d\d?)", part)
        if span and int(span[2]) < int(span[3]) <= highest:
            parts += [f"{span[1]}{n}" for n in range(int(span[2]), int(span[3]) + 1)]
        elif part:
            parts.append(part)
    return list(dict.fromkeys(parts))


def _closest(phrase: str, others: list[Item], likely: list[Item]) -> list[Item]:
    """Those that have most of the phrase's words, and over half. On a tie, the `likely` ones."""
    words = stems(phrase)
    shared = {each.id: len(words & stems(f"{each.title} {each.skill or ''}")) for each in others}
    best = [each for each in others if shared[each.id] == max(shared.values()) > len(words) / 2]
    return [each for each in best if each in likely] or best
