import pytest

from searoom import Policy, Runtime, SearoomError
from searoom.testing import FunctionModel, assert_replays, save_recording
from tests.evals.shop import shop


@pytest.fixture
async def recording(tmp_path, store):
    async with Runtime(store) as runtime:
        runs = [
            await runtime.run(shop([]), each, thread="t") for each in ("delegate 1 1", "refund 1 5", "Later")
        ]
        await save_recording(runtime, runs[1].id, tmp_path / "new" / "run.jsonl")
    return tmp_path / "new" / "run.jsonl"


def test_a_recording_replays_with_no_model_and_no_tool(recording):
    ledger = []
    recording.write_bytes(recording.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert_replays(shop(ledger, model=FunctionModel(lambda _: 1 / 0)), recording)
    assert not ledger
    assert b"Later" not in recording.read_bytes()


def test_a_changed_prompt_or_policy_fails_with_the_difference(recording):
    with pytest.raises(AssertionError, match=r"(?s)the prompt differs.*\+Be brief"):
        assert_replays(shop([], instructions="Be brief."), recording)
    stricter = Policy([{"id": "less", "tools": ["refund"], "deny": "args.amount > 1"}])
    with pytest.raises(AssertionError, match="the verdict differs"):
        assert_replays(shop([], policy=stricter), recording)


def test_a_recording_that_tests_nothing_is_refused(recording):
    with pytest.raises(SearoomError, match="nothing to test"):
        assert_replays(shop([], name="other"), recording)
    recording.write_text(recording.read_text().replace("\n", "\n<<<<<<< HEAD\n", 1))
    with pytest.raises(SearoomError, match="line 2"):
        assert_replays(shop([]), recording)


@pytest.mark.parametrize(
    ("old", "new"), [('"message": "delegate 1 1"', '"message": null'), ('"end": 1', '"end": "1"')]
)
def test_a_recording_with_a_value_of_the_wrong_type_is_refused(recording, old, new):
    recording.write_text(recording.read_text().replace(old, new, 1))
    with pytest.raises(SearoomError, match="is not a recorded event"):
        assert_replays(shop([]), recording)
