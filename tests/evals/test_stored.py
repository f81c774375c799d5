import pytest

from searoom import Runtime, SearoomError, User
from searoom.evals import evaluate, load_cases
from searoom.evals.stored import append_case, case_from_run
from tests.evals.shop import shop


@pytest.mark.parametrize("name", ["cases.yaml", "cases.jsonl"])
@pytest.mark.parametrize("word", ["approve", "reject", None])
async def test_a_case_from_a_conversation_passes_without_writing_again(tmp_path, name, word):
    ledger, ann = [], User("ann", ["customer"])
    agent = shop(ledger)
    async with Runtime("memory://") as runtime:
        run = await runtime.run(agent, "look 089; ask", user=ann, thread="t")
        await runtime.answer(run.pending[0].id, "no", by=ann)
        await runtime.resume(run.id)
        run = await runtime.run(agent, "delegate 089 50", user=ann, thread="t")
        for person in {"approve": "bc", "reject": "b", None: ""}[word]:
            await getattr(runtime, word)(run.pending[0].id, by=User(person, ["finance"]))
        await runtime.resume(run.id)
        append_case(tmp_path / name, await case_from_run(runtime, run.id, exact=word == "approve"))
    before = list(ledger)
    [trial] = (await evaluate(agent, tmp_path / name)).trials
    assert (trial.failures, trial.error, ledger) == ([], "", before)
    assert (trial.case.user, trial.case.replies, trial.case.then) == (ann, ("no",), ("delegate 089 50",))
    assert not (await evaluate(agent.replace(policy=None), tmp_path / name)).passed


def test_adding_a_case_keeps_the_file_or_leaves_it_alone(tmp_path):
    path, case = tmp_path / "a.yaml", {"name": "new", "message": "Two\nlines"}
    path.write_text("# Mine\ncases:\n  - message: Hi\n    tags:\n      - a", "utf-16")
    append_case(path, case)
    assert [each.message for each in load_cases(path)] == ["Hi", "Two\nlines"]
    assert path.read_text().startswith("# Mine\n")
    with pytest.raises(SearoomError, match="already has"):
        append_case(path, case)
    path.write_text("[{message: Hi}]")
    with pytest.raises(SearoomError, match="another file"):
        append_case(path, case)
    assert path.read_text() == "[{message: Hi}]"
