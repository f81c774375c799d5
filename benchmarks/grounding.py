"""The grounding check on GPT-4o's recorded airline answers, as they are and with one value changed.

Each answer is checked against what came before it in its episode. A change counts as caught only when the
changed value itself is flagged. Values to change are found by this file's patterns, not by the checker's.
"""

from __future__ import annotations

import calendar
import json
import random
import re
import string
import time
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

from benchmarks import harness
from searoom.answers.grounding import cite
from searoom.answers.sources import USER, Sources

MONTHS = list(calendar.month_name)
PATTERNS = {
    "amount": re.compile(r"(?<=\$)\d+(?:,\d{3})*(?:\.\d\d)?"),
    "date": re.compile(rf"\b\d{{4}}-\d\d-\d\d\b|\b({'|'.join(MONTHS[1:])}) (\d\d?)(?:st|nd|rd|th)?\b"),
    "id": re.compile(r"\b(?:(?!\d{6})[A-Z\d]{6}|(?:[a-z]+_){1,2}\d+)\b"),
}


def near_amounts(found: re.Match[str]) -> Iterator[tuple[str, str]]:
    """Each near value, with a pattern that finds it in an episode, in any format."""
    whole, point, cents = found[0].replace(",", "").partition(".")
    reach = int(whole) // 10
    for value in range(int(whole) - reach, int(whole) + reach + 1):
        text = f"{value:,}" if "," in found[0] else str(value)
        yield text + point + cents, rf"(?<![\w,])(?:{value}|{value:,})(?!\d)"


def near_dates(found: re.Match[str]) -> Iterator[tuple[str, str]]:
    day = date(2024, MONTHS.index(found[1]), int(found[2])) if found[1] else date.fromisoformat(found[0])
    for shift in (-3, -2, -1, 1, 2, 3):
        new = day + timedelta(shift)
        named = f"{MONTHS[new.month]} {new.day}"
        yield named if found[1] else str(new), rf"-{new:%m-%d}|{named}(?!\d)"


def near_ids(found: re.Match[str]) -> Iterator[tuple[str, str]]:
    for place, old in enumerate(text := found[0]):
        for alphabet in (string.digits, string.ascii_uppercase, string.ascii_lowercase):
            for new in alphabet if old in alphabet else "":
                yield (changed := text[:place] + new + text[place + 1 :]), changed


NEAR = {"amount": near_amounts, "date": near_dates, "id": near_ids}


def changes(answer: str, episode: str, draw: random.Random) -> Iterator[tuple[str, int, str]]:
    """For each kind of value that the answer has, one copy with one value changed."""
    for kind, pattern in PATTERNS.items():
        found = list(pattern.finditer(answer))
        for old in draw.sample(found, len(found)):
            try:
                near = list(NEAR[kind](old))
            except ValueError:  # No such day.
                continue
            draw.shuffle(near)
            new = next((text for text, seen in near if not re.search(seen, episode, re.IGNORECASE)), None)
            if new:
                yield kind, old.start(), answer[: old.start()] + new + answer[old.end() :]
                break


def answers(episode: dict[str, Any]) -> Iterator[tuple[str, Sources, list[str]]]:
    """Each message to the customer, with the sources and the answers that came before it."""
    sources, earlier, args = Sources(), list[str](), {}
    for message in episode["traj"]:
        text = message.get("content") or ""
        if message["role"] == "tool":
            sources.add_call(message["name"], args[message["tool_call_id"]], text)
        elif message["role"] != "assistant":
            sources.add(USER if message["role"] == "user" else "instructions", text)
        elif message.get("tool_calls"):
            args |= {call["id"]: json.loads(call["function"]["arguments"]) for call in message["tool_calls"]}
        elif text:
            yield text, sources, earlier
            earlier.append(text)


def share(outcomes: list[bool]) -> float | None:
    return round(sum(outcomes) / len(outcomes), 4) if outcomes else None


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print each flagged answer and missed change")
    flags = parser.parse_args()
    caught: dict[str, list[bool]] = {kind: [] for kind in PATTERNS}
    flagged, with_values, seconds = [], [], 0.0
    for episode in harness.read_jsonl(harness.data_file(flags, "tau1_airline/episodes.jsonl")):
        name = f"task {episode['task_id']}, trial {episode['trial']}"
        draw, whole = random.Random(f"{flags.seed}/{name}"), json.dumps(episode["traj"]).replace("\\n", " ")
        for answer, sources, earlier in answers(episode):
            began = time.process_time()
            citations = cite(answer, sources, earlier)
            seconds += time.process_time() - began
            loose = [each.text for each in citations if not each.source]
            flagged.append(bool(loose))
            if any(pattern.search(answer) for pattern in PATTERNS.values()):
                with_values.append(bool(loose))
            if flags.show and loose:
                print(f"FLAGGED in {name}: {loose}\n{answer}\n")
            for kind, place, changed in changes(answer, whole, draw):
                cited = cite(changed, sources, earlier)
                there = [each for each in cited if each.start <= place < each.start + len(each.text)]
                caught[kind].append(any(not each.source for each in there))
                if flags.show and not caught[kind][-1]:
                    print(f"MISSED in {name}: {there or changed[place : place + 20]}")
    changed_all = [each for outcomes in caught.values() for each in outcomes]
    figures = {
        "caught": share(changed_all),
        "flagged_unchanged": share(flagged),
        "changed": len(changed_all),
        "unchanged": len(flagged),
        "by_kind": {kind: {"changed": len(each), "caught": share(each)} for kind, each in caught.items()},
        "with_values": {"unchanged": len(with_values), "flagged": share(with_values)},
        "cpu_ms_an_answer": round(seconds / max(len(flagged), 1) * 1000, 2),
    }
    harness.report(flags, figures)


if __name__ == "__main__":
    main()
