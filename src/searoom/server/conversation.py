"""What chat protocols share: a message goes to a thread, and text comes back, even when the run waits.

Words never approve anything. The client may itself be a model, and an approval must be a person's.
"""

from __future__ import annotations

from collections.abc import Sequence

from searoom import Media, Resolution, Usage
from searoom.core.events import Status
from searoom.core.values import Args, Json, as_text
from searoom.events import Resolved
from searoom.server.driver import Items, follow
from searoom.server.shapes import RequestView, Shape
from searoom.server.views import FAILED, may_decide
from searoom.server.visit import Visit


class Standing(Shape):
    run_id: str
    thread: str
    status: Status
    output: Json
    pending: list[RequestView]
    usage: Usage
    text: str
    """The answer, the question, or what the run waits for."""


async def say(
    caller: Visit,
    agent: str,
    message: str,
    thread: str | None,
    key: str | None,
    media: Sequence[Media] = (),
    labels: Args | None = None,
) -> tuple[str, Items]:
    """Answer the thread's open question, speak to whoever it was escalated to, or else start its next run."""
    run_id = caller.run_id(key)
    latest = await caller.runtime.runs(thread=thread, user=caller.user.id, limit=1) if thread else []
    for info in latest:
        if info.agent == agent and info.summary.pending and not (key and await caller.journal.info(run_id)):
            state = await caller.state(info.id)
            for matter in state.docket.open.values():
                request = matter.request
                if request.kind == "question" and may_decide(caller.user, matter):
                    return info.id, await caller.decide(
                        request.id, Resolution("answer", caller.user, message)
                    )
                if request.kind == "escalation" and not request.tool:
                    await caller.runtime.steer(info.id, message, by=caller.user)
                    return info.id, follow(caller.runtime, info.id, state.seq)
    return run_id, await caller.start(run_id, agent, message, thread, media, labels)


async def standing(caller: Visit, run_id: str) -> Standing:
    state = await caller.state(run_id)
    run = (await caller.viewer(state)).run()
    if run.status == "waiting":
        replies = [
            f"{event.resolution.by.id}: {event.resolution.text}"
            for event in state.events
            if isinstance(event, Resolved) and event.resolution.action == "reply" and event.resolution.by
            if event.request_id in state.docket.open
        ]
        text = "\n\n".join([*map(_waits_for, run.pending), *replies]) or "The run is about to go on."
    else:
        ends = {"done": as_text(run.output), "failed": run.error or FAILED}
        text = ends.get(run.status, f"The run is {run.status}.")
    return Standing(run_id=run.id, text=text, **run.model_dump(include=set(Standing.model_fields)))


def _waits_for(request: RequestView) -> str:
    if request.kind == "question":
        return request.text
    what = {
        "approval": f"for approval{f' of {request.tool}' if request.tool else ''} by {request.waits_for}",
        "escalation": "for a person, who has been asked to take over",
        "in_doubt": f"for a person to check whether {request.tool} happened",
    }[request.kind]
    where = " You can decide it in the console." if request.actions else ""
    return f"This is waiting {what} (request {request.id}).{where}"
