def test_a_copy_holds_the_runs_and_is_made_only_once(cli):
    run = cli("run", "shop.py:agent", "refund 17 50", "--store", "old.db", "--json").json
    assert "hash chain holds" in cli("copy", "old.db", "new.db").out
    assert cli("copy", "old.db", "other.db", "--json").json["runs"] == 1
    assert cli("runs", "--store", "new.db", "--json").json[0]["id"] == run["id"]
    again = cli("copy", "old.db", "new.db")
    assert again.status == 2 and "not empty" in again.err


def test_a_missing_source_makes_no_target(cli, tmp_path):
    assert "no store at old.db" in cli("copy", "old.db", "new.db").err
    assert not list(tmp_path.glob("*.db"))
