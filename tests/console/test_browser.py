"""The console in Chromium. Every test also fails on an error in the browser's log, or a request elsewhere."""

import asyncio
from dataclasses import replace

import pytest
from fastapi import FastAPI

from searoom import Act, Agent, Answer
from searoom.events import Delta
from searoom.learning import Playbook
from searoom.models import ModelReply
from searoom.testing import FunctionModel, ScriptedModel, call
from tests.console import scene
from tests.console.scene import ANN, BOB, MARKUP, OLGA, shop

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(400)]
ACCOUNT = 2**63 - 1


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def say(page, text):
    await page.get_by_label("Message", exact=True).fill(text)
    await page.keyboard.press("Enter")


async def test_a_second_user_edits_and_approves_a_call_and_the_first_sees_it_finish(site, expect):
    paid = []
    await site.serve(shop(paid, call("refund", account=ACCOUNT, amount=420)))
    bob = await site.open(BOB, "inbox")
    await expect(bob.get_by_text("Nothing needs you")).to_be_visible()
    ann = await site.open(ANN, "chat")
    await say(ann, "Refund my order")
    await expect(ann.get_by_text("Waiting for approval.")).to_be_visible()
    await expect(button(ann, "Approve")).to_have_count(0)

    await expect(bob.locator(".request")).to_contain_text(str(ACCOUNT))
    await expect(bob.locator(".badge")).to_have_text("1")
    await button(bob, "Edit").click()
    await bob.get_by_label("amount").fill("3,80")
    await button(bob, "Approve with changes").click()
    await expect(bob.get_by_role("alert")).to_contain_text("amount: give a number")
    await bob.get_by_label("amount").fill("380")
    await bob.get_by_label("account").fill(str(ACCOUNT - 2))
    await bob.get_by_label("method").select_option('"credit"')
    await expect(bob.locator(".diff")).to_contain_text("- amount: 420 + amount: 380")
    assert paid == []
    await button(bob, "Approve with changes").click()

    await expect(ann.get_by_role("log")).to_contain_text("Paid 380.")
    await expect(bob.get_by_text("Nothing needs you")).to_be_visible()
    assert paid == [(ACCOUNT - 2, 380, "credit")]
    await ann.get_by_role("link", name="See the steps").click()
    await expect(ann.locator(".heading .pill")).to_have_text("Done")

    olga = await site.open(OLGA, ann.url.partition("#/")[2])
    for shown in ("large-refunds", "by bob", "- amount: 420", "+ amount: 380"):
        await expect(olga.locator(".call")).to_contain_text(shown)
    await button(olga, "Undo").click()
    await button(olga.get_by_role("dialog"), "Undo").click()
    await expect(olga.get_by_text("Undoes")).to_be_visible()
    assert paid == []


class Marked:
    async def plan(self, context):
        grounds = {"by": MARKUP, "goal": MARKUP, "options": [MARKUP], "evidence": [MARKUP]}
        if context.steps:
            return Answer({MARKUP: MARKUP}, **grounds)
        return Act([call(MARKUP)], MARKUP, notes={MARKUP: {"plan": [MARKUP]}}, **grounds)


async def test_markup_from_users_models_and_tools_is_shown_as_text(site, expect):
    async def shown_in(*places):
        for place in places:
            await expect(page.locator(place).first).to_contain_text(MARKUP)
        assert await page.locator("#planted, img[src=x]").count() == 0
        assert not await page.evaluate("window.ran")

    script = [call("echo", text=MARKUP), call("paint", text=f"{MARKUP}\u202e"), MARKUP]
    await site.serve(shop([], *script, instructions=MARKUP), Agent(name="marked", planner=Marked()))
    page = await site.open(replace(OLGA, id=MARKUP), "chat")
    await say(page, MARKUP)
    await shown_in(".bubble.user", ".request .value", ".request .diff", ".threads", ".frame footer")
    await expect(page.locator(".request .value")).to_contain_text(r"\u{202e}")
    await button(page, "Approve").click()
    await shown_in(".turn.agent")
    await site.go(page, "runs")
    await shown_in("tbody")
    await page.locator("tbody a").click()
    await page.locator(".call summary").first.click()
    await button(page, "What the model saw").last.click()
    await shown_in("h1", ".call dd:last-child", ".entry.answer", "dialog .said", "dialog .said:last-child")
    await site.rt.run("marked", "Go", run_id="a/b?c#d")
    await site.go(page, "runs")
    await page.get_by_role("link", name="Go", exact=True).click()
    await shown_in(".grounds li", ".grounds .tag", ".call b", ".entry .meta", ".checklist")


async def test_an_answer_streams_and_the_conversation_survives_a_reload(site, expect):
    release = asyncio.Event()

    class Slow(ScriptedModel):
        async def reply(self, request):
            request.on_delta(Delta("First words"))
            await release.wait()
            return ModelReply(f"Messages so far: {len(request.messages)}")

    await site.serve(Agent(Slow([])))
    page = await site.open(ANN, "chat")
    await say(page, "Hello")
    await expect(page.locator(".typing")).to_have_text("First words")
    release.set()
    await expect(page.locator(".turn .bubble")).to_have_text(["Hello", "Messages so far: 1"])
    await expect(page.locator(".typing")).to_be_hidden()
    await page.reload()
    await say(page, "Again")
    await expect(page.locator(".turn .bubble").last).to_have_text("Messages so far: 3")


async def test_people_answer_reject_settle_and_take_over(site, expect):
    desk = Agent(name="desk", planner=scene.Desk())
    refunds = shop([], call("refund", account=1, amount=500))
    await site.serve(desk, refunds, shop([], call("wire"), name="treasury"))
    ann = await site.open(ANN, "chat")
    olga = await site.open(replace(OLGA, roles=("operator", "finance")), "inbox")
    await say(ann, "Where is it?")
    await expect(ann.get_by_role("log")).to_contain_text("Which order?")
    await say(ann, "17")
    await expect(ann.get_by_role("log")).to_contain_text("Heard: 17")

    await say(ann, "I want a person")
    await olga.get_by_label("Your message").fill("Olga here.")
    await site.rt.run(refunds, "Refund", run_id="refund", user=ANN)
    await site.rt.run("treasury", "Pay", run_id="wire", user=ANN)
    await expect(olga.locator(".request")).to_have_count(3)
    await button(olga, "Reply to the user").click()  # What she typed has outlived the list's change.
    await expect(ann.locator(".bubble.person")).to_have_text("Olga here.")
    await expect(olga.get_by_label("Your message")).to_be_empty()
    await olga.get_by_label("Your message").fill("Sorted.")
    await button(olga, "Hand back to the agent").click()
    await expect(ann.get_by_role("log")).to_contain_text("Heard: Sorted.")

    await button(olga.locator(".request", has_text="large-refunds"), "Reject").click()
    await olga.keyboard.type("Too much")
    await olga.keyboard.press("Enter")
    await olga.get_by_label("Its result").fill("Sent as W-9")
    await button(olga, "It happened").click()
    await expect(olga.get_by_text("Nothing needs you")).to_be_visible()
    for run_id, said in (("refund", "Too much"), ("wire", "Sent as W-9")):
        await site.go(olga, f"runs/{run_id}")
        await expect(olga.locator(".entry.answer")).to_contain_text(said)


async def test_the_list_is_live_and_filters_and_a_run_can_be_steered_and_cancelled(site, expect):
    await site.serve(shop([], "Yes."), Agent(name="desk", planner=scene.Desk()))
    page = await site.open(ANN)
    rows = page.locator("tbody tr")
    await expect(page.get_by_text("No runs yet")).to_be_visible()
    await site.rt.run("desk", "Find my parcel", user=ANN)
    await site.rt.run("shop", "Not hers", user=BOB)
    for number in range(51):
        await site.rt.run("shop", f"Question {number}", user=ANN)
    await expect(rows.first).to_contain_text("Question 50")
    await button(page, "Older").click()
    await expect(rows.locator("a")).to_have_text(["Question 0", "Find my parcel"])
    await page.keyboard.press("/")
    await page.keyboard.type("hers")
    await expect(page.get_by_text("No run matches")).to_be_visible()
    await page.get_by_label("Search runs").clear()
    await page.get_by_label("Status").select_option("waiting")
    await expect(rows).to_have_count(1)
    await page.reload()
    await rows.get_by_role("link", name="Find my parcel").press("Enter")

    await page.get_by_label("Steer the run").fill("It is blue")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("It will reach the next step.")).to_be_visible()
    await button(page, "Cancel run").click()
    await page.keyboard.press("Enter")
    await expect(page.locator(".heading .pill")).to_have_text("Cancelled")


async def test_a_timeline_shows_searches_and_children_and_folds_a_long_run(site, expect):
    await site.serve(scene.courier(), scene.manager(), scene.marathon(1000))
    for name in ("courier", "manager", "shop"):
        await site.rt.run(name, "Go", run_id=name)
    page = await site.open(OLGA, "runs/courier")
    await expect(page.locator(".node.chosen")).to_have_text(["start", 'drive(to="quay")', 'drive(to="shop")'])
    await expect(page.locator(".checklist .done")).to_have_count(2)
    await expect(page.locator(".grounds").first).to_contain_text('drive(to="mill")')
    await site.go(page, "runs/manager")
    await page.get_by_text("Child run").click()
    await expect(page.locator(".call .entry.answer")).to_contain_text("The clerk's report.")
    await page.get_by_role("link", name="Open on its own page").click()
    await expect(page.get_by_text("Child of")).to_be_visible()
    await site.go(page, "runs/shop")
    await expect(page.locator(".answer .dot")).to_have_text("1000")
    assert await page.locator(".entry").count() < 100
    await page.locator(".gap button").first.click()
    await expect(page.locator(".entry.step")).to_have_count(310)


async def test_operators_roll_a_playbook_back_pause_an_objective_and_read_the_audit(site, expect):
    await site.serve(shop([]), responder := scene.responder(), objectives=[scene.tickets()])
    await scene.teach(site.rt, responder)
    [run_id] = await site.server.objectives.send("ticket", {}, id=1)
    page = await site.open(OLGA, "playbooks")
    await page.get_by_role("link", name="responder").click()
    await page.get_by_text("Changes and history").first.click()
    await expect(page.locator(".diff")).to_contain_text("+ strategy for deploy")
    await expect(page.locator(".series")).to_have_count(2)
    await button(page, "Roll back").click()
    await button(page.get_by_role("dialog"), "Roll back").click()
    await expect(page.get_by_text("Version 1 is live")).to_be_visible()
    assert (await Playbook(site.rt, "responder").standing()).live == 1

    await site.go(page, "objectives/tickets")
    await expect(page.locator("tbody .pill")).to_have_text("Done")
    await site.rt.record_outcome(run_id, "resolved", False)
    await site.server.objectives.tick()
    await button(page, "Pause").click()
    await expect(button(page, "Resume")).to_be_visible()
    await expect(page.get_by_text("Off target")).to_be_visible()

    await site.go(page, "audit")
    await expect(page.locator(".figure")).to_have_text("Agentic workflow")
    await expect(page.locator("summary", has_text="refund")).to_contain_text("May run unasked")


async def test_signing_in_and_out_under_a_prefix(site, expect):
    def mounted(server):
        inner, server.app = server.app, FastAPI()
        server.app.mount("/ops/agents", inner)
        return server

    await site.serve(shop([]), prepare=mounted)
    site.url += "/ops/agents"
    token = await site.server.tokens.create(ANN)
    page = await site.open(None, "inbox")
    for secret, said in (("nonsense", "That is wrong"), (f" {token} ", "Nothing needs you")):
        await page.get_by_label("Token or sign-in link").fill(secret)
        await page.keyboard.press("Enter")
        await expect(page.get_by_text(said)).to_be_visible()
    await expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Runs", "Inbox", "Chat"])
    await site.go(page, "runs/missing")
    await expect(page.get_by_text('There is no run "missing"')).to_be_visible()
    await button(page, "Sign out").click()
    await expect(button(page, "Sign in")).to_be_visible()
    await page.reload()
    await expect(button(page, "Sign in")).to_be_visible()

    await page.goto(link := await site.server.tokens.link(ANN, site.url))
    await expect(page.get_by_text("No runs yet")).to_be_visible()
    assert "token" not in page.url
    await page.goto(link)
    await expect(page.locator("#toasts")).to_contain_text("still signed in as ann")
    await expect(page.get_by_text("No runs yet")).to_be_visible()
    for each in await site.server.tokens.all():
        await site.server.tokens.revoke(each.id)
    await expect(page.get_by_text("Your session has ended.")).to_be_visible()
    site.expect_refusal(401)
    site.expect_refusal(404)


async def test_pages_fit_a_phone_and_the_theme_is_remembered(site, expect):
    word = "W" * 300
    await site.serve(shop([], call("echo", text=word), call("paint", text=word)))
    await site.rt.run("shop", word, run_id="r", thread="t", user=OLGA)
    page = await site.open(OLGA, width=360)
    for path, part in {"runs": "tbody a", "runs/r": ".call", "inbox": ".narrow", "chat/t": ".turn"}.items():
        await site.go(page, path)
        await page.locator(part).first.wait_for()
        assert await page.evaluate("document.documentElement.scrollWidth") == 360, path
    await button(page, "Light or dark").click()
    await page.reload()
    await expect(page.locator("html")).to_have_css("color-scheme", "dark")


async def test_a_table_in_an_answer_keeps_its_columns_and_stays_text(site, expect):
    table = "| Task   | Who |\n| <b>T1</b> | Ann |\n"
    await site.serve(Agent(FunctionModel(lambda request: f"The plan:\n{table}Shall I?"), name="plans"))
    await site.rt.run("plans", "Plan it", run_id="r", thread="t", user=OLGA)
    page = await site.open(OLGA)
    for path, answer in {"runs/r": ".entry.answer", "chat/t": ".turn.agent"}.items():
        await site.go(page, path)
        await expect(page.locator(f"{answer} code")).to_have_css("white-space", "pre")
        assert await page.locator(f"{answer} code").text_content() == table
