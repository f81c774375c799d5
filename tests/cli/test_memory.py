import json

import pytest

from searoom import Agent, User
from searoom.cli import main
from searoom.memory import Memory
from searoom.testing import ScriptedModel


@pytest.fixture
def searoom(sqlite_url, capsys):
    agent = Agent(ScriptedModel(["ok"]), middleware=[Memory()])
    for user, said in [
        ("ann", "I live in Oslo. I hate fees"),
        ("ann", "I moved to Bergen"),
        ("bob", "I like fees"),
    ]:
        agent.run_sync(said, store=sqlite_url, user=User(user))

    def run(*args, status=0):
        with pytest.raises(SystemExit) as exit:
            main([*args, "--store", sqlite_url])
        out, err = capsys.readouterr()
        assert (exit.value.code or 0) == status, err
        return json.loads(out) if "--json" in args else out + err

    return run


def test_memories_are_listed_searched_and_deleted_by_user(searoom):
    assert "Oslo" not in searoom("memory", "list", "--user", "ann")
    assert "(now 3)" in searoom("memory", "list", "--user", "ann", "--superseded")
    [fact] = searoom("memory", "search", "fee", "--user", "ann", "--json")
    assert fact["text"] == "I hate fees" and fact["source"]
    assert "bob has no memory" in searoom("memory", "delete", str(fact["id"]), "--user", "bob", status=2)
    searoom("memory", "delete", str(fact["id"]), "--user", "ann")
    assert searoom("memory", "search", "fee", "--user", "ann") == "No memories.\n"


def test_forget_erases_one_user_and_prune_the_rest(searoom):
    assert searoom("forget", "--user", "ann") == "Erased runs: 2, memories: 3.\n"
    assert searoom("prune", "--older-than", "90d") == "Erased nothing.\n"
    assert searoom("prune", "--older-than", "0s", "--json") == {"runs": 1, "memories": 1}


@pytest.mark.parametrize("period", ["90", "soon", "6M", "-1d"])
def test_a_period_that_is_unclear_erases_nothing(searoom, period):
    said = searoom("prune", f"--older-than={period}", status=2)
    assert ("could be minutes or months" if period == "6M" else "a duration such as") in said
