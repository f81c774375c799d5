"""The checks that need no model. Each failure is a sentence that says what was wanted and what came."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence

from searoom import CallRecord
from searoom.core.values import Json, as_text, jsonable, shorten
from searoom.evals.cases import Pattern, holds, signature
from searoom.evals.trials import Trial, is_write


def failures(trial: Trial) -> Iterator[str]:
    run = trial.runs[-1]
    if run.status != trial.case.status:
        why = run.error or " ".join(each.text for each in run.pending) or as_text(jsonable(run.output))
        yield f"status: the run is {run.status}, not {trial.case.status}: {shorten(why, 500)}"
    else:
        # What a run that waits or fails has to say is its request or its error.
        waits = "\n".join(each.text for each in run.pending)
        yield from _output(trial, jsonable(run.output) if run.status == "done" else run.error or waits)
    yield from _calls(trial)


def _output(trial: Trial, output: Json) -> Iterator[str]:
    case, text = trial.case, as_text(output)
    if case.equals is not None and not _equal(output, case.equals):
        yield f"equals: expected {_shown(case.equals)}, got {_shown(output)}"
    if case.fields is not None:
        yield from (f"fields: {each}" for each in mismatches(_parsed(output), case.fields, "output"))
    folded = _spaced(text).casefold()
    for wanted in case.contains:
        if _spaced(wanted).casefold() not in folded:
            yield f"contains: {_shown(wanted)} is not in {_shown(output)}"
    for unwanted in case.excludes:
        if _spaced(unwanted).casefold() in folded:
            yield f"excludes: {_shown(unwanted)} is in {_shown(output)}"
    for pattern in case.matches:
        if not re.search(pattern, text):
            yield f"matches: /{pattern}/ does not match {_shown(output)}"


def _equal(output: Json, wanted: Json) -> bool:
    if isinstance(output, str) and isinstance(wanted, str):
        return _spaced(output) == _spaced(wanted)
    return holds(_parsed(output), _parsed(wanted), exact=True)


def mismatches(actual: Json, wanted: Json, path: str) -> Iterator[str]:
    if not (isinstance(actual, dict) and isinstance(wanted, dict)):
        if not holds(actual, wanted):
            yield f"{path} is {_shown(actual)}, not {_shown(wanted)}"
        return
    for key, item in wanted.items():
        yield from (
            mismatches(actual[key], item, f"{path}.{key}") if key in actual else [f"{path} has no {key}"]
        )


def _calls(trial: Trial) -> Iterator[str]:
    case, made = trial.case, trial._made
    worked = [call for call in made if call.status in ("ok", "dry")]
    rest = iter(worked)
    if missing := _unmatched(case.calls, worked)[0]:
        yield f"calls: expected {', '.join(map(str, missing))}; got {_listed(worked)}"
    elif not case.any_order and not all(any(map(each.matches, rest)) for each in case.calls):
        yield f"calls: expected the order {', '.join(map(str, case.calls))}; got {_listed(worked)}"
    if case.writes is not None:
        writes = list(filter(is_write, made))
        if any(_unmatched(case.writes, writes)):
            yield f"writes: expected {', '.join(map(str, case.writes)) or 'none'}; made {_listed(writes)}"
    if trial._forbidden:
        yield f"never: made {_listed(trial._forbidden)}"
    if missing := _unmatched(case.denied, trial._denied)[0]:
        yield f"denied: expected {', '.join(map(str, missing))}; the policy denied {_listed(trial._denied)}"
    asked = [call for call in trial.calls if needed_approval(call) or trial._was_rejected(call)]
    if missing := _unmatched(case.needs_approval, asked)[0]:
        yield f"needs_approval: expected {', '.join(map(str, missing))}; asked about {_listed(asked)}"
    if case.max_calls is not None and len(trial.calls) > case.max_calls:
        yield f"max_calls: {len(trial.calls)} is more than {case.max_calls}: {_listed(trial.calls)}"


def needed_approval(call: CallRecord) -> bool:
    return call.checked is not None and call.checked.action == "ask"


def _unmatched(wanted: Sequence[Pattern], calls: Sequence[CallRecord]) -> tuple[list[Pattern], int]:
    """The patterns, and the number of calls, that are left when as many as can be are paired off."""
    paired: dict[CallRecord, Pattern] = {}

    def place(pattern: Pattern, tried: set[CallRecord]) -> bool:
        # A loose pattern gives its call up to a stricter one, if it can take another.
        for call in sorted(filter(pattern.matches, calls), key=paired.__contains__):
            if call not in tried:
                tried.add(call)
                if call not in paired or place(paired[call], tried):
                    paired[call] = pattern
                    return True
        return False

    return [each for each in wanted if not place(each, set())], len(calls) - len(paired)


def _listed(calls: Sequence[CallRecord]) -> str:
    return shorten(", ".join(signature(call.tool, call.args) for call in calls), 1000) or "none"


def _parsed(value: Json) -> Json:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _spaced(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _shown(value: Json) -> str:
    return shorten(as_text([value])[1:-1], 300)
