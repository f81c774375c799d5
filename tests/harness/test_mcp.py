import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from searoom import Policy, Runtime, SearoomError
from searoom.harness import MCP
from searoom.testing import call
from tests.harness.support import agent_with, running
from tests.support import needs, until

SERVER = str(Path(__file__).with_name("mcp_server.py"))


@pytest.fixture
def marker():
    yield (text := f"m{uuid.uuid4().hex}")
    assert not running(text)


@pytest.fixture
def filesystem():
    found = os.environ.get("SEAROOM_TEST_MCP_FILESYSTEM") or shutil.which("mcp-server-filesystem")
    needs(found, "npm install -g @modelcontextprotocol/server-filesystem")
    return lambda name, folder, **settings: MCP(name, command=found, args=[str(folder)], **settings)


def ours(marker, **settings):
    return MCP("sdk", command=sys.executable, args=[SERVER, marker], **settings)


async def kill(marker):
    [pid] = running(marker)
    os.kill(pid, signal.SIGKILL)
    await until(lambda: not running(marker))


async def test_paged_and_changing_lists_and_structured_image_and_error_results(marker):
    server = ours(marker, reads=["add"])
    script = [call("sdk__add", a=1, b=2), call("sdk__add", a="x"), call("sdk__picture"), call("sdk__refuse")]
    async with Runtime() as rt:
        run = await rt.run(agent_with([server], *script), "go")
        total, bad, picture, refused = run.calls
        assert (total.result, total.returned.untrusted, bad.status) == (
            {"total": 3, "exact": True},
            True,
            "invalid",
        )
        assert [(each.mime, each.data) for each in picture.returned.media] == [("image/png", "cG5n")]
        assert "Not today." in refused.result and not refused.ok and refused.returned.untrusted
        assert await rt.replay(run.id) is None
        effects = {each.name: each.spec.effect for each in await server.tools()}
        assert len(effects) == 7 and (effects["sdk__add"], effects["sdk__pid"]) == ("read", "write")

        await rt.run(agent_with([server], call("sdk__grow")), "go")
        async with asyncio.timeout(30):
            while len(await server.tools()) == 7:
                await asyncio.sleep(0.01)
        assert (await rt.run(agent_with([server], call("sdk__grown")), "go")).calls[0].result == "new"


OLD_SERVER = """
import json, sys
names = ["grow", "odd name/" + "x" * 70]
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for request in map(json.loads, sys.stdin):
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": {"name": "o", "version": ""}}
        send(id=request["id"], result={"protocolVersion": "2025-03-26", **about})
    elif request["method"] == "tools/list":
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
        bad = {"name": "bad", "inputSchema": {"type": "object", "properties": {"a": {"type": "nonsense"}}}}
        send(id=request["id"], result={"tools": [*tools, bad]})
    elif request["method"] == "tools/call":
        names.append("grown")
        send(method="notifications/tools/list_changed")
        send(id=request["id"], result={"content": [{"type": "text", "text": request["params"]["name"]}]})
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "Unknown"})
"""


async def test_an_older_server_with_awkward_tools_and_a_changing_list(marker, caplog):
    server = MCP("old", command=sys.executable, args=["-c", OLD_SERVER, marker], trusted=True)
    _, odd = await server.tools()
    assert len(odd.name) == 64 and odd.name.isidentifier() and "old__bad" in caplog.text
    run = await agent_with([server], call(odd.name), call("old__grown")).run("go")
    assert [each.result[:9] for each in run.calls] == ["odd name/", "grown"]
    assert not run.calls[0].returned.untrusted


async def test_a_restart_between_calls_reconnects_and_a_write_in_flight_is_in_doubt(marker, root):
    server = ours(marker)
    async with Runtime() as rt:
        agent = agent_with([server], call("sdk__pid"))
        first = await rt.run(agent, "go")
        await kill(marker)
        second = await rt.run(agent, "go")
        assert second.calls[0].ok and second.calls[0].result != first.calls[0].result

        run = await rt.run(agent_with([server], call("sdk__pay_and_die", ledger=str(root / "ledger"))), "go")
        [request] = run.pending
        assert request.kind == "in_doubt" and '"sdk"' in request.text and "out of memory" in request.text
        await rt.settle(request.id, happened=True)
        assert (await rt.resume(run.id)).status == "done" and (root / "ledger").read_text() == "paid\n"


async def test_a_write_that_reports_an_error_may_have_happened_and_uses_up_its_limit(marker):
    policy = Policy(limits=[{"id": "once", "tools": ["sdk__refuse"], "count": 1}], default="allow")
    run = await agent_with([ours(marker)], call("sdk__refuse"), call("sdk__refuse"), policy=policy).run("go")
    assert [each.status for each in run.calls] == ["error", "denied"] and run.calls[0].happened is None


async def test_a_call_that_hangs_times_out_with_the_servers_stderr(marker):
    server = ours(marker, reads=["hang"])
    await server.tools()
    server.timeout = 1
    record = (await agent_with([server], call("sdk__hang")).run("go")).calls[0]
    assert '"sdk" failed: no answer after 1 s' in record.result and "waiting for a lock" in record.result


@pytest.mark.parametrize(
    ("script", "timeout", "error"),
    [("exit 1", 60, "did not start"), ("while read line; do :; done", 1, "no answer after 1 s")],
)
async def test_a_server_that_dies_or_hangs_at_start_is_named_with_its_stderr(marker, script, timeout, error):
    args = ["-c", f"echo bad login $LOGIN >&2; {script}", marker]
    run = await agent_with(
        [MCP("crm", command="sh", args=args, env={"LOGIN": "open-sesame"}, timeout=timeout)]
    ).run("go")
    assert run.status == "failed" and '"crm"' in run.error and error in run.error
    assert "bad login [secret]" in run.error


async def test_a_missing_command_is_named(root):
    run = await agent_with([MCP("crm", command=str(root / "absent"))]).run("go")
    assert 'server "crm" did not start: there is no' in run.error


async def test_closing_from_another_task_leaves_no_process_even_in_mid_start(marker, filesystem, root):
    (folder := root / marker).mkdir()
    hung = MCP("hung", command="sh", args=["-c", "while read line; do :; done", marker])
    starting = asyncio.ensure_future(hung.tools())
    await until(lambda: running(marker))
    await hung.close()
    with pytest.raises(SearoomError):
        await starting
    for server in (ours(marker), filesystem("files", folder)):
        assert await asyncio.ensure_future(server.tools()) and running(marker)
        await asyncio.ensure_future(server.close())
        assert not running(marker)


async def test_two_official_filesystem_servers_can_both_be_used_and_survive_a_restart(
    filesystem, root, marker
):
    (one := root / marker).mkdir()
    (two := root / "two").mkdir()
    (one / "a.png").write_bytes(b"png")
    servers = [filesystem("one", one, reads=["read_*"]), filesystem("two", two)]
    writes = [
        call(f"{n}__write_file", path=str(at / "a"), content=n) for n, at in (("one", one), ("two", two))
    ]
    reads = [
        call("one__read_text_file", path=str(one / "a")),
        call("one__read_media_file", path=str(one / "a.png")),
    ]
    async with Runtime() as rt:
        for script in (writes, reads, writes):
            run = await rt.run(agent_with(servers, script), "go")
            assert [each.ok for each in run.calls] == [True, True], run.explain()
            if script is reads:
                assert run.calls[0].result == "one" and run.calls[1].returned.media[0].data == "cG5n"
            await kill(marker)
    assert [(each / "a").read_text() for each in (one, two)] == ["one", "two"]


async def test_streamable_http_sends_headers_and_reconnects(root, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("CRM_LOGIN", "open-sesame")
    processes = []
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def start():
            processes.append(
                subprocess.Popen(
                    [sys.executable, SERVER, str(listener.fileno())], pass_fds=[listener.fileno()]
                )
            )

        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        entry = {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${CRM_LOGIN}"}}
        (root / "mcp.json").write_text(json.dumps({"mcpServers": {"crm": entry}}))
        try:
            start()
            assert (
                "HTTP 401 Unauthorized. Check its headers"
                in (await agent_with([MCP("crm", url=url)]).run("go")).error
            )
            async with Runtime() as rt:
                agent = agent_with(MCP.load(root / "mcp.json"), call("crm__pid"))
                assert (await rt.run(agent, "go")).calls[0].result == processes[0].pid
                processes[0].kill()
                processes[0].wait()
                start()
                assert (await rt.run(agent, "go")).calls[0].result == processes[1].pid
        finally:
            for process in processes:
                process.kill()
                process.wait()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_usual_file_is_read_as_editors_save_it(root, encoding):
    text = """{ // Ours\r
      "mcpServers": {"a": {"command": "x", "args": ["http://a,]", 1, "${ABSENT_HERE:-b}",],
                           "env": {"ON": true}},
                     /* off */ "b": {"disabled": true}}}"""
    (root / "mcp.json").write_bytes(text.encode(encoding))
    [server] = MCP.load(root / "mcp.json")
    assert (server.name, server.args, server.env) == ("a", ["http://a,]", "1", "b"], {"ON": "true"})


def test_a_file_that_was_pasted_with_its_code_fence_is_read(root):
    (root / "mcp.json").write_text('```json\n{"mcpServers": {"a": {"command": "x"}}}\n```\n')
    assert [server.name for server in MCP.load(root / "mcp.json")] == ["a"]


@pytest.mark.parametrize(
    ("servers", "error"),
    [
        ("\n{", "line 2: this is not JSON"),
        ("[]", "must look like"),
        ('{"a": 1}', "must be an object"),
        ('{"a": {}}', "either a command or a url"),
        ('{"a": {}, "a": {}}', "twice"),
        ('{"a": {"comand": "x"}}', 'Did you mean "command"?'),
        ('{"a": {"command": "x", "args": "y"}}', "must be a list"),
        ('{"a": {"command": "x", "timeout": Infinity}}', "timeout in seconds"),
        pytest.param("9" * 5000, "too long", id="digits"),
        pytest.param('\\"' * 200_000, "not JSON", id="open strings"),
        pytest.param("/* " * 200_000, "not JSON", id="open comments"),
        ('{"a": {"command": "x", "trusted": "no"}}', "true or false"),
        ('{"a": {"command": "x", "disabled": "true"}}', "true or false"),
        (r'{"a": {"command": "C:\tools\run.exe"}}', "Windows path"),
        (r'{"a": {"command": "C:\Users"}}', "Windows path"),
        ('{"a": {"command": "${ABSENT_HERE}"}}', "ABSENT_HERE, which is not set"),
        ('{"a": {"type": "sse", "url": "http://a.test"}}', "old SSE"),
        ('{"a": {"url": "http://a.test", "headers": {"A": "b\\nc"}}}', "line break"),
    ],
)
def test_a_broken_file_is_named(root, servers, error):
    (root / "mcp.json").write_text(f'{{"mcpServers": {servers}}}')
    with pytest.raises(SearoomError, match=f"mcp.json.*{error}"):
        MCP.load(root / "mcp.json")
