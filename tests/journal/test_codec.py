from hypothesis import given, settings
from hypothesis import strategies as st

from searoom.core import events as ev
from searoom.core.decisions import Act, Answer, Ask, Escalate, NoPlan
from searoom.core.messages import Call, Media, Message, Opaque
from searoom.core.model import ModelReply, Usage
from searoom.core.people import Need, Request, Resolution, User
from searoom.core.values import canonical
from searoom.journal.codec import decode, encode

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)


def again(event):
    return decode(event.kind, encode(event), "r", 1, 0.0)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(json_values)
def test_any_json_survives_wherever_users_can_put_it(value):
    call = Call("t", {"is": value}, "id", opaque=Opaque("p", value))
    user = User("ann", ["a"], {"x": value})
    for event in [
        ev.Started("a", "m", user, "t", "n", media=(Media("image/png", "AA=="),), labels={"k": value}),
        ev.Replied(
            "p",
            (ev.Excerpt(message=Message("user", "x")),),
            ModelReply(calls=(call,), usage=Usage(cost=None)),
        ),
        ev.Decided(Act((call,), notes={"n": value})),
        ev.Decided(Answer(value)),
        ev.Returned("1.1", "t", value, "error", None, usage=Usage(1, 2)),
        ev.Requested(
            Request("r:1", "approval", "?", "s", "ann", args={"a": value}, needs=(Need(roles=("x",)),))
        ),
        ev.Resolved("r:1", Resolution("settle", user, result=value)),
    ]:
        assert again(event) == event
    assert canonical(again(ev.Stopped("done", value)).output) == canonical(value)


def test_each_kind_of_decision_keeps_its_kind():
    for decision in (Act(), Ask("q"), Answer(None), Escalate("r"), NoPlan()):
        assert again(ev.Decided(decision)).decision == decision
