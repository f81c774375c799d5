"""What servers really send. The faults that every adapter must survive are in test_contract.py."""

import json
from email.utils import formatdate

import pytest

from benchmarks.faults import protocols
from benchmarks.faults.protocols import Turn, chunk
from benchmarks.faults.server import Broken, Http, Stream, error
from searoom import Agent
from searoom.middleware import Retry, Timeout
from searoom.models import wire
from searoom.models.faults import fault
from tests.models.rig import DONE, pays, plain_only


def piece(arguments, name=None, **fields):
    return chunk(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


ONE, TWO = '{"amount": 1}', '{"amount": 2}'
STREAMS = {
    "no index": [piece(ONE, "pay", id="a"), piece("", "pay", id="b"), piece(TWO)],
    "both index 0": [
        piece(ONE[:5], "pay", id="a", index=0),
        piece(ONE[5:], index=0),
        piece(TWO, "pay", id="b", index=0),
    ],
    "no ids": [piece(ONE, "pay", id="", index=0), piece(TWO, "pay", id="", index=0)],
    "one id for both": [piece(ONE, "pay", id="a", index=0), piece(TWO, "pay", id="a", index=1)],
    "interleaved": [
        *(piece("", "pay", id="a", index=0), piece(TWO[:5], "pay", id="b", index=1)),
        *(piece(ONE, index=0), piece(TWO[5:], index=1)),
    ],
    "interleaved by id": [
        *(piece(ONE[:5], "pay", id="a"), piece(TWO[:5], "pay", id="b")),
        *(piece(ONE[5:], id="a"), piece(TWO[5:], id="b")),
    ],
    "id and name on every piece": [
        *(piece(ONE[:5], "pay", id="a", index=0), piece(ONE[5:], "pay", id="a", index=0)),
        *(piece("", "pay", id="a", index=0), piece(TWO, "pay", id="b", index=1)),
    ],
    "objects": [
        piece("", "pay", id="a", index=0),
        piece({"amount": 1}, index=0),
        piece({"amount": 2}, "pay", id="b"),
    ],
}


@pytest.mark.parametrize("shape", STREAMS)
async def test_two_streamed_calls_are_two_calls(chat, shape):
    chat.streaming = True
    await chat.run(Stream([*STREAMS[shape], chunk("tool_calls"), "[DONE]"]), DONE)
    assert chat.paid == [1, 2]


async def test_empty_and_reused_ids_are_replaced(rig):
    turns = [Turn(calls=[(id_, "pay", json.dumps({"amount": n}))]) for n, id_ in enumerate(["", "x", "x"])]
    assert (await rig.run(*turns, DONE)).output == "Done."
    assert rig.results == ["paid 0", "paid 1", "paid 2"]


def paying(*arguments):
    return Turn(calls=[(f"c{n}", "pay", each) for n, each in enumerate(arguments)])


async def test_arguments_in_other_forms_are_read(rig):
    await rig.run(paying({"amount": 7}, json.dumps(TWO), "", "null"), DONE)
    assert rig.paid == [7, 2, 1, 1]


async def test_calls_run_though_the_finish_reason_is_stop(chat, streaming):
    chat.streaming, body = streaming, protocols.chat(pays(3))
    body["choices"][0]["finish_reason"] = "stop"
    await chat.run(body, DONE)
    assert chat.paid == [3]


async def test_arguments_that_are_not_json_get_an_error_and_leave_valid_history(rig):
    run = await rig.run(paying('{"amount": 10', "amount=10", "[10]", '{"amount": NaN}', "[" * 5000), DONE)
    assert (run.output, rig.paid, [args for *_, args in rig.calls]) == ("Done.", [], [{}] * 5)
    assert all("not a JSON object" in result for result in rig.results)


async def test_a_call_cut_off_before_its_arguments_does_not_run_with_its_defaults(rig):
    await rig.run(Turn(calls=[("a", "pay", "")], finish="length"), DONE)
    assert rig.paid == []


async def test_an_unknown_tool_gets_the_nearest_names(rig):
    await rig.run(Turn(calls=[("a", "pai", "{}")]), DONE)
    assert rig.results == ['There is no tool "pai". Did you mean "pay"?']


async def test_text_before_a_call_is_a_preamble(rig):
    run = await rig.run(pays(1, text="Let me see."), DONE)
    assert (run.output, rig.paid) == ("Done.", [1])
    assert "Let me see." in json.dumps(rig.sent)


async def test_text_cut_off_at_the_token_limit_is_not_the_answer(rig):
    run = await rig.run(Turn("You owe noth", finish="length"), DONE)
    assert (run.output, rig.shown) == ("Done.", "Done." if rig.streaming else "")


async def test_a_response_that_used_all_its_tokens_is_cut_off_whatever_its_status(chat, streaming):
    chat.prefix, chat.streaming = "openai", streaming
    whole = protocols.responses(DONE) | {"usage": {"input_tokens": 9, "output_tokens": 2}}
    agent = chat.agent(chat.model(settings={"max_tokens": 20}))
    assert (await chat.run(Turn("You owe noth"), whole, agent=agent)).output == "Done."


async def test_filtered_text_is_not_the_answer(rig):
    run = await rig.run(pays(1, text="First,", finish="refusal"))
    assert (run.status, rig.paid, len(rig.requests)) == ("failed", [], 1)
    assert "content filter" in run.error


async def test_done_without_a_finish_reason_is_not_an_answer(chat):
    chat.streaming = True
    run = await chat.run(Stream([chunk(content="You owe noth"), "[DONE]"]), DONE)
    assert (run.output, chat.shown) == ("Done.", "Done.")


async def test_an_error_or_nothing_at_the_start_of_a_200_is_retried_and_then_fails(rig):
    bodies = [{"error": {"message": "Busy", "code": 502}}, {"error": "Busy"}, {"choices": []}, {}, [], 7]
    script = [Stream([json.dumps(body)]) if rig.streaming else Http(200, body) for body in bodies]
    run = await rig.run(*script, agent=Agent(rig.model(), middleware=[Retry(7, first_wait=0)]))
    assert (run.status, len(rig.requests)) == ("failed", 7)
    assert ["Busy" in each.text for each in rig.remarks] == ["Busy" in str(body) for body in bodies]


async def test_a_reply_that_stays_empty_fails_the_run_and_says_so(rig):
    assert "empty reply" in (await rig.run(Turn(" \n"))).error


async def test_a_permanent_error_inside_a_200_is_not_retried(rig):
    run = await rig.run(Broken(Turn("You owe"), error("Bad key", "authentication_error")))
    assert (run.status, len(rig.requests), rig.shown) == ("failed", 1, "")


async def test_a_failed_response_is_its_error(chat, streaming):
    chat.prefix, chat.streaming = "openai", streaming
    failed = protocols.responses(Turn("You owe")) | {
        "status": "failed",
        "error": {"code": "server_error", "message": "Oops"},
    }
    assert (await chat.run(failed, DONE)).output == "Done."
    assert "Oops" in chat.remarks[0].text


BAREST = {
    "openai-chat": (
        {"choices": [{"message": {"content": "Done."}}]},
        'data: {"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}]}\n\n',
    ),
    "openai": (
        {"output": [{"type": "message", "content": [{"text": "Done."}]}]},
        'event: response.output_text.delta\ndata: {"delta": "Done."}\n\n'
        "event: response.completed\ndata: {}\n\n",
    ),
    "anthropic": (
        {"content": [{"type": "text", "text": "Done."}]},
        "event: message_start\ndata: {}\n\n"
        'event: content_block_start\ndata: {"content_block": {"type": "text", "text": "Done."}}\n\n'
        'event: message_delta\ndata: {"delta": {"stop_reason": "end_turn"}}\n\n',
    ),
}


async def test_the_barest_reply_is_read_in_either_form_under_any_label(rig):
    (whole, stream), agent = BAREST[rig.prefix], rig.agent()
    for body in ("\ufeff\n" + json.dumps(whole), stream):
        for label in ("application/json", "text/event-stream"):
            run = await rig.run(Http(200, body, {"content-type": label}), agent=agent)
            assert (run.output, rig.shown, rig.remarks) == ("Done.", "Done." * rig.streaming, []), run.error


@pytest.mark.parametrize(
    ("reason", "output"),
    [("function_call_filter: MALFORMED_FUNCTION_CALL", "Done."), ("content_filter: RECITATION", None)],
)
async def test_text_that_geminis_filters_stopped_is_not_the_answer(chat, reason, output):
    body = {"choices": [{"message": {"content": "You owe noth"}, "finish_reason": reason}]}
    assert (await chat.run(body, DONE)).output == output


async def test_half_a_surrogate_pair_does_not_break_the_run(rig, sqlite_url):
    run = await rig.run(pays(1, text="a\ud83d", reasoning="\udc00"), Turn("b\ud83d"), store=sqlite_url)
    assert run.output == "b\ufffd"


async def test_retry_after_is_honoured_and_then_the_backup_takes_over(rig):
    busy = Http(429, error("Slow down", "rate_limit_error"), {"retry-after": "0.02"})
    agent = rig.agent([rig.model("first"), rig.model("second")])
    run = await rig.run(lambda request: busy if request.body["model"] == "first" else DONE, agent=agent)
    assert run.output == "Done."
    assert [(each.topic, each.data.get("wait")) for each in rig.remarks] == [("retry", 0.02)] * 2 + [
        ("failover", None)
    ]


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after-ms": "250", "retry-after": "1"}, 0.25),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        *(({"retry-after": odd}, None) for odd in ("soon", "-1", "nan", "")),
    ],
)
def test_retry_after_is_read_in_each_form(headers, wait):
    assert fault("m", "Busy", 429, headers).retry_after == wait


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, {"error": {"code": "context_length_exceeded", "message": "Too much"}}, "context"),
        (400, {"error": {"message": "prompt is too long: 210000 tokens > 200000 maximum"}}, "context"),
        (
            400,
            {"object": "error", "message": "This model's maximum context length is 4096 tokens"},
            "context",
        ),
        (500, {"error": {"message": "the request exceeds the available context size"}}, "context"),
        (400, [{"error": {"message": "The input token count (9) exceeds the maximum"}}], "context"),
        (500, {"error": {"message": "invalid JSON schema in format"}}, "permanent"),
        (500, {"error": {"message": "tools param requires --jinja flag"}}, "permanent"),
        (413, "Payload too large", "context"),
        (429, {"error": {"message": "Too many tokens, please wait"}}, "transient"),
        (
            429,
            [{"error": {"message": "You exceeded your current quota. Please retry in 21.5s"}}],
            "transient",
        ),
        (
            429,
            {"error": {"message": "Rate limit reached. Visit platform.example/account/billing"}},
            "transient",
        ),
        (429, {"error": {"message": "Resource has been exhausted (e.g. check quota)."}}, "transient"),
        (429, {"error": {"message": "Quota exceeded for requests_per_minute"}}, "transient"),
        (
            429,
            {"error": {"message": "Quota exceeded. Please retry in 9s", "id": "RequestsPerDay"}},
            "permanent",
        ),
        (429, {"error": {"message": "No more", "code": "credit_balance_exhausted"}}, "permanent"),
        (429, {"error": {"message": "No more", "code": "quota_exceeded"}}, "permanent"),
        (402, {"error": {"message": "Pay up"}}, "permanent"),
        (0, {"error": {"message": "No auth", "code": 401}}, "permanent"),
    ],
)
def test_each_providers_wording_is_sorted(status, body, kind):
    assert fault("m", body, status).kind == kind


async def test_context_too_long_compacts_and_retries_once(rig):
    too_long = Http(400, error("The prompt is too long", "invalid_request_error"))
    turns = [pays(n, text=f"Note {n}. " * 300, reasoning=f"thought {n}") for n in range(1, 7)]
    run = await rig.run(*turns, too_long, DONE)
    assert (run.output, len(rig.requests)) == ("Done.", 8)
    refused, shorter = (json.dumps(request.body) for request in rig.requests[-2:])
    assert len(shorter) < len(refused)
    for n in range(1, 7):
        assert (f"thought {n}" in shorter) == (f"c{n}" in [call[0] for call in rig.calls])

    rig.requests.clear()
    run = await rig.run(too_long)
    assert (run.status, len(rig.requests)) == ("failed", 2)
    assert "too long" in run.error


async def test_a_stream_that_goes_quiet_is_given_up(rig):
    limits = Timeout(idle=0.05) if rig.streaming else Timeout(0.05)
    run = await rig.run(Broken(Turn("You owe"), "hang"), agent=rig.agent(middleware=[limits]))
    assert ("sent nothing for" if rig.streaming else "took more than") in run.error
    assert rig.shown == ""


async def test_a_reply_past_the_size_limit_is_refused(rig, monkeypatch):
    monkeypatch.setattr(wire, "MOST_BYTES", 3000)
    assert "sent more than" in (await rig.run(pays(*range(100)))).error


@plain_only
async def test_a_redirect_is_not_followed_with_the_key(rig):
    run = await rig.run(Http(307, "", {"location": rig.url + "/elsewhere/messages"}))
    assert len(rig.requests) == 1
    assert "server's address" in run.error
