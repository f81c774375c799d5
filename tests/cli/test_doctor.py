import asyncio
import json

import pytest

from benchmarks.faults.protocols import Turn
from benchmarks.faults.server import Http, Server, error
from searoom.cli import main


@pytest.fixture
def doctor(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(["doctor", *words])
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    return run


def test_it_checks_the_setup_shows_no_key_and_makes_no_store(doctor, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "plain-words")
    status, text = doctor()
    assert status == 0
    assert all(
        words in text
        for words in ("ANTHROPIC_API_KEY is set", "OPENAI_API_KEY is not set", "extra mcp", "sandbox")
    )
    assert "plain-words" not in text
    assert not list(tmp_path.iterdir())


def test_a_corrupt_store_fails_the_check_and_is_left_as_it_was(doctor, tmp_path):
    (store := tmp_path / "runs.db").write_text("not a database" * 99)
    status, text = doctor("--store", str(store), "--json")
    assert (status, [each["check"] for each in json.loads(text)["checks"] if each["status"] == "fail"]) == (
        1,
        ["store"],
    )
    assert store.read_text() == "not a database" * 99


def test_a_missing_key_is_misuse(doctor):
    status, text = doctor("--model", "anthropic:m")
    assert status == 2
    assert "Set ANTHROPIC_API_KEY" in text


@pytest.mark.parametrize(
    ("with_tools", "otherwise", "status", "advice"),
    [
        (
            Turn(calls=[("a", "get_weather", '{"city": "Oslo"}')]),
            Turn('{"city": "Oslo"}'),
            0,
            "default planner",
        ),
        (Turn("It is cold."), Turn('{"city": "Oslo"}'), 0, 'mode="schema"'),
        (Http(400, error("m does not support tools")), Turn('{"city": "Oslo"}'), 0, 'mode="schema"'),
        (Turn("It is cold."), Turn("Oslo."), 1, "cannot drive an agent"),
        (None, Http(404, error("No such model")), 1, "ollama pull m"),
    ],
)
async def test_it_tries_a_model_and_names_the_mode(
    doctor, monkeypatch, with_tools, otherwise, status, advice
):
    async with Server(lambda request: with_tools if "tools" in request.body else otherwise) as server:
        monkeypatch.setenv("OLLAMA_BASE_URL", server.url)
        code, text = await asyncio.to_thread(doctor, "--model", "ollama:m")
    assert code == status
    assert advice in text
