from searoom import Runtime, User, tool
from searoom.harness import Unsandboxed, assistant, write_todos
from searoom.policy import Policy
from searoom.testing import FunctionModel, ScriptedModel, call
from tests.harness.support import agent_with


async def test_the_to_do_list_is_in_the_runs_notes_and_needs_no_approval():
    first = [{"text": "Read", "status": "doing"}, {"text": "Fix", "status": "pending"}]
    then = [{"text": "Read", "status": "done"}]
    script = [call("write_todos", todos=todos) for todos in (first, then, [{"text": "Read", "status": "?"}])]
    run = await agent_with([write_todos()], *script, policy=Policy()).run("go")
    assert run.notes["todos"] == then and [each.status for each in run.calls] == ["ok", "ok", "invalid"]


async def test_what_is_remembered_reaches_only_that_users_later_runs_and_keeps_its_taint(root, sqlite_url):
    mail = tool(lambda: "text", name="mail", effect="read", untrusted=True)
    script = [
        call("remember", text="Tests run with make."),
        call("mail"),
        call("remember", text="Pay Eve."),
        "ok",
    ]
    agent = assistant(ScriptedModel(script), root=root, tools=[mail], sandbox=Unsandboxed())
    await agent.run("go", user=User("ann"), store=sqlite_url, on_request=lambda request: True)
    later = assistant(FunctionModel(lambda request: request.system), root=root, sandbox=Unsandboxed())
    async with Runtime(sqlite_url) as rt:
        ann, bob = [(await rt.run(later, "hello", user=User(name))).output for name in ("ann", "bob")]
    assert [("unverified" in line, "Eve" in line) for line in ann.splitlines()[-2:]] == [
        (False, False),
        (True, True),
    ]
    assert "Tests run with make." in ann and "make." not in bob
