from searoom import Agent
from searoom.core.events import Compacted
from searoom.core.middleware import Middleware
from searoom.harness import Todos
from searoom.testing import FunctionModel, call

TODOS = [{"text": "Read", "status": "done"}, {"text": "Fix", "status": "doing"}]


class Forgetful(Middleware):
    async def wrap_step(self, run, context, proceed):
        if context.steps:
            run.annotate(Compacted("A summary.", 0))
        return await proceed(run.context())


async def test_the_list_is_in_the_runs_notes_and_is_shown_again_only_after_compaction():
    model = FunctionModel(
        lambda request: f"[{request.system}]" if request.turn else call("write_todos", todos=TODOS)
    )
    run = await Agent(model, middleware=[Todos()]).run("go")
    assert run.notes["todos"] == TODOS and "Fix" not in run.output
    assert "- [doing] Fix" in (await Agent(model, middleware=[Forgetful(), Todos()]).run("go")).output
