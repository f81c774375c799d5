"""What every journal must do."""

import asyncio
import time

import pytest

from searoom import Act, Call, User
from searoom.core.authority import Charge
from searoom.core.errors import Fenced, Forbidden
from searoom.core.events import Decided, Scored, Started, Steered, Stopped, stamp
from searoom.core.store import Summary
from searoom.journal import limits, open_journal
from searoom.journal.vault import UserVault


@pytest.fixture
async def journal(store):
    opened = await open_journal(store)
    yield opened
    await opened.close()


def stamped(event, run="r", seq=0):
    stamp(event, run, seq, time.time())
    return event


async def begin(journal, run="r", user="ann", thread=None, message="hello", agent="a", parent=""):
    started = Started(agent, message, User(user), thread or run, "nonce", parent=parent)
    return await journal.create(stamped(started, run, 1), "writer")


async def test_events_come_back_as_they_went_in(journal):
    claim = await begin(journal)
    decided = Decided(Act((Call("t", {"text": "nul\0 é 🙂", "n": [1, 2.5, None]}, "c1"),), evidence=("why",)))
    await journal.append(claim, [stamped(decided, seq=2), stamped(Stopped("done", {"a": 1}), seq=3)])
    events = await journal.events("r")
    assert events[1:] == [decided, Stopped("done", {"a": 1})]
    assert [(event.run_id, event.seq) for event in events] == [("r", 1), ("r", 2), ("r", 3)]
    assert events[1].at == decided.at
    assert await journal.events("r", after=2) == events[2:]
    assert await journal.events("r", after=3) == await journal.events("other") == []


async def test_an_id_is_taken_once_and_a_thread_has_one_user(journal):
    assert await begin(journal, thread="t")
    assert await begin(journal, thread="t") is None
    with pytest.raises(Forbidden, match="another user"):
        await begin(journal, "r2", user="bob", thread="t")
    assert await journal.info("r2") is None


async def test_a_new_claim_fences_the_old_writer(journal):
    old = await begin(journal)
    info = await journal.info("r")
    new = await journal.claim(info, "other")
    assert await journal.claim(info, "third") is None
    with pytest.raises(Fenced):
        await journal.append(old, [stamped(Steered("late", "ann"), seq=2)])
    await journal.drop(old)
    assert (await journal.info("r")).writer == "other"
    await journal.append(new, [stamped(Steered("fine", "ann"), seq=2)])
    assert (await journal.events("r"))[1:] == [Steered("fine", "ann")]


async def test_a_writer_cannot_let_go_while_it_has_mail(journal):
    claim = await begin(journal)
    info = await journal.info("r")
    assert await journal.post(info, stamped(Steered("wait", "ann")))
    assert not await journal.post(info, stamped(Scored("stale", 1.0)))
    assert await journal.unread("writer") == ["r"]
    assert await journal.append(claim, [stamped(Stopped("done"), seq=2)], Summary("done"), release=True) == 1
    assert len(await journal.events("r")) == 1

    [letter] = await journal.mail("r", 0)
    claim.taken = 1
    assert await journal.append(claim, [stamped(letter, seq=2)], Summary("waiting"), release=True) == 0
    info = await journal.info("r")
    assert (info.status, info.writer, info.seq, await journal.mail("r", 0)) == ("waiting", "", 2, [])


async def test_runs_are_listed_newest_first_and_filtered(journal):
    await begin(journal, "a", thread="t", message="Refund 100% now")
    second = await begin(journal, "b", thread="t", agent="other")
    await begin(journal, "c", user="bob", parent="a")
    await journal.append(second, [], Summary("waiting", pending=1))

    async def ids(**filters):
        return "".join(info.id for info in await journal.runs(**filters))

    assert [await ids(), await ids(limit=2), await ids(before="b")] == ["cba", "cb", "a"]
    assert [await ids(thread="t"), await ids(user="bob"), await ids(agent="other")] == ["ba", "c", "b"]
    assert [await ids(parent=""), await ids(status="waiting"), await ids(pending=True)] == ["ba", "b", "b"]
    assert [await ids(text="0% N"), await ids(text="%e"), await ids(since=time.time() + 9)] == ["a", "", ""]
    assert [info.turn for info in await journal.runs(thread="t")] == [2, 1]
    await journal.delete("b")
    assert (await ids(), await journal.events("b")) == ("ca", [])


async def test_the_chain_s_head_changes_with_each_event(journal):
    claim = await begin(journal)
    before = await journal.verify("r")
    await journal.append(claim, [stamped(Steered("x", "ann"), seq=2)])
    assert len(before) == 64
    assert await journal.verify("r") != before


async def reserved(journal, holder, amount, now=1000.0, window=None, most=0.3):
    try:
        await limits.reserve(journal.db, holder, [Charge("limit", "ann", amount, most, window)], now)
    except limits.OverLimit:
        return False
    return True


async def test_limits_add_up_exactly_and_nothing_makes_room(journal):
    amounts = [0.1, 0.2, -5, 0.000001, float("nan"), float("inf"), float("-inf"), 1e300]
    outcomes = [await reserved(journal, f"h{n}", amount) for n, amount in enumerate(amounts)]
    assert outcomes == [True, True, True, False, False, False, False, False]
    assert await reserved(journal, "h1", 0.2), "a call that runs again keeps its one share"
    await limits.release(journal.db, "h1")
    assert await reserved(journal, "other", 0.2)


async def test_a_window_forgets_old_charges_and_a_longer_one_recalls_them(journal):
    assert await reserved(journal, "a", 0.3, now=1000, window=60)
    assert not await reserved(journal, "b", 0.1, now=1059, window=60)
    assert await reserved(journal, "c", 0.1, now=1061, window=60)
    assert not await reserved(journal, "d", 0.1, now=1062, window=600)


async def test_parallel_reservations_do_not_overshoot(journal):
    outcomes = await asyncio.gather(*(reserved(journal, f"h{n}", 1, most=7) for n in range(30)))
    assert sum(outcomes) == 7


async def test_a_vault_gives_one_placeholder_a_value_and_is_its_user_s_alone(journal):
    vault = UserVault(journal, "ann")
    tokens = [await vault.hide("email", each) for each in ("a@x.test", "b@x.test", "a@x.test")]
    assert tokens == ["[EMAIL_1]", "[EMAIL_2]", "[EMAIL_1]"]
    assert await vault.secrets() == {"[EMAIL_1]": "a@x.test", "[EMAIL_2]": "b@x.test"}
    assert await UserVault(journal, "bob").secrets() == {}
