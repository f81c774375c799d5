import json
from pathlib import Path
from xml.etree import ElementTree

CASES = """\
- {name: small, message: refund 17 5, writes: [{refund: {amount: 5}}], tags: money}
- {name: greets, message: Hello, contains: Goodbye}
"""


def test_the_exit_status_follows_the_trials_and_the_bars(cli):
    Path("cases.yaml").write_text(CASES)
    command = ("eval", "shop.py:agent", "cases.yaml")
    ended = cli(*command, "--html", "out/a.html", "--junit", "out/a.xml")
    assert ended.status == 1
    assert "FAILED greets [repeat 1] (cases.yaml: line 2)" in ended.out
    assert ElementTree.parse("out/a.xml").find("testsuite").get("failures") == "1"
    assert "1 of 2 trials passed" in Path("out/a.html").read_text()
    assert cli(*command, "--only", "money").status == 0
    assert cli(*command, "--at-least", "success=50%").status == 0
    assert cli(*command, "--at-least", "success=0.5", "--at-most", "tool_calls=0.4").status == 1
    for misuse in (
        ("--at-least", "sucess=1"),
        ("--at-most", "cost"),
        ("--only", "none"),
        ("--html", "cases.yaml"),
        ("-k", "0"),
    ):
        assert cli(*command, *misuse).status == 2
    assert Path("cases.yaml").read_text() == CASES
    assert not Path("ledger.txt").exists()


def test_json_is_all_that_is_printed_with_writes_hooks_and_a_baseline(cli):
    Path("my_hooks.py").write_text("def measure(trial):\n    return {'length': len(trial.output)}\n")
    options = ("--writes", "--hooks", "my_hooks.py", "--baseline", "shop.py:asking", "--json")
    Path("cases.yaml").write_text("- {message: refund 17 5, calls: refund, reference: {length: 10}}")
    found = json.loads(cli("eval", "shop.py:agent", "cases.yaml", *options).out)
    assert (found["comparison"]["wins"], found["metrics"]["regret_length"]["value"]) == (["refund 17 5"], 6)
    assert Path("ledger.txt").read_text() == "refund 17 5\n"


def test_a_stored_run_becomes_a_case_and_a_recording(cli):
    run = json.loads(cli("demo", "cards", "Tell me about Larder Plus", "--json").out)["id"]
    assert cli("case", run[:6], "cases.yaml").status == 0
    assert "equals:" in Path("cases.yaml").read_text()
    assert cli("eval", "cards", "cases.yaml", "--shuffles", "1").status == 0
    assert cli("record", run, "run.jsonl").status == 0

    from searoom.examples.cards import build
    from searoom.testing import assert_replays

    assert_replays(build(), "run.jsonl")
