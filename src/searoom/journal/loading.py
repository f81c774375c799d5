"""From stored events to state: one run, or a whole thread with its shared trail."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from operator import attrgetter

from searoom.core.errors import NotFound
from searoom.core.events import Event, Joined, Started
from searoom.core.state import State
from searoom.core.store import Journal, RunInfo
from searoom.core.trail import Trail
from searoom.core.transcript import Entry

Histories = dict[str, list[Event]]
"""Each run's events, the oldest run first."""


def started(events: Sequence[Event]) -> Started:
    assert isinstance(events[0], Started)
    return events[0]


def fold(events: Sequence[Event]) -> State:
    state = State(started(events))
    for event in events[1:]:
        state.apply(event)
    return state


async def find(journal: Journal, run_id: str) -> RunInfo:
    info = await journal.info(run_id) if isinstance(run_id, str) and run_id.isprintable() else None
    if info is None:
        raise NotFound(f'There is no run "{run_id}" in this store. `searoom runs` lists them.')
    return info


async def current(journal: Journal, run_id: str) -> tuple[RunInfo, State]:
    """A run as it will stand once its mail is read."""
    while True:
        info = await find(journal, run_id)
        events = (await journal.events(run_id))[: info.seq]
        mail = await journal.mail(run_id, info.taken) if info.posted > info.taken else []
        if info.posted == info.taken or (await find(journal, run_id)).taken == info.taken:
            break
    state = fold(events)
    for event in mail[: info.posted - info.taken]:
        state.apply(event)
    return info, state


async def family(journal: Journal, state: State) -> dict[str, State]:
    """A run and all the runs below it."""
    states, pending = {state.id: state}, [state]
    for each in pending:
        for record in each.calls.values():
            if record.child and (events := await journal.events(record.child)):
                pending.append(states.setdefault(record.child, fold(events)))
    return states


async def thread_histories(journal: Journal, thread: str) -> Histories:
    histories = {
        info.id: await journal.events(info.id) for info in reversed(await journal.runs(thread=thread))
    }
    return {run_id: events for run_id, events in histories.items() if events}


def earlier_runs(histories: Histories, run_id: str) -> Iterator[str]:
    for other, events in histories.items():
        if other == run_id:
            return
        if not started(events).parent:
            yield other


def inheritance(histories: Histories, run_id: str) -> list[Entry]:
    """The thread's messages as the run saw them when it joined, or else as they are now."""
    if started(histories[run_id]).parent:
        return []
    joined = next((event for event in histories[run_id] if isinstance(event, Joined)), Joined())
    earlier = (histories[each][: joined.unfinished.get(each)] for each in earlier_runs(histories, run_id))
    return [entry for events in earlier for entry in fold(events).entries()]


def unfold(histories: Histories, run_id: str, states: dict[str, State]) -> Iterator[Event]:
    """Fold a thread into `states` in order of time, yielding each event just before it is applied."""
    trail = Trail()
    for event in heapq.merge(*histories.values(), key=attrgetter("at")):
        yield event
        if isinstance(event, Started):
            states[event.run_id] = State(event, trail)
            if event.run_id == run_id:
                states[run_id].transcript.inherit(inheritance(histories, run_id))
        else:
            states[event.run_id].apply(event)


def fold_thread(histories: Histories, run_id: str) -> dict[str, State]:
    states: dict[str, State] = {}
    for _ in unfold(histories, run_id, states):
        pass
    return states
