import asyncio
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from benchmarks.faults import protocols
from searoom import Agent, Budget, SearoomError
from searoom.models import Price, resolve
from tests.models.rig import DONE, Rig
from tests.support import needs


@pytest.mark.parametrize(
    ("prefix", "stem", "path", "header"),
    [
        ("openai", "OPENAI", "/v1/responses", "authorization"),
        ("openai-chat", "OPENAI", "/v1/chat/completions", "authorization"),
        ("anthropic", "ANTHROPIC", "/v1/messages", "authorization"),
        ("azure", "AZURE_OPENAI", "/openai/v1/chat/completions", "api-key"),
        ("azure-responses", "AZURE_OPENAI", "/openai/v1/responses", "api-key"),
        *(
            (name, name.upper(), "/v1/chat/completions", "authorization")
            for name in ("ollama", "vllm", "llamacpp", "openrouter", "gemini")
        ),
    ],
)
async def test_each_prefix_reads_its_own_variables_when_the_agent_is_made(
    chat, monkeypatch, prefix, stem, path, header
):
    monkeypatch.setenv("OPENAI_API_KEY", "of-another-provider")
    monkeypatch.setenv(f"{stem}_API_KEY", ' "the-right-key"\r\n')
    bare = stem in ("AZURE_OPENAI", "ANTHROPIC", "OLLAMA")
    monkeypatch.setenv(
        f"{stem}_ENDPOINT" if "AZURE" in stem else f"{stem}_BASE_URL", chat.url[:-2] if bare else chat.url
    )
    agent = Agent(f"{prefix}:org/model:tag")
    monkeypatch.setenv(f"{stem}_API_KEY", "a-later-key")
    assert (await chat.run(DONE, agent=agent)).output == "Done."
    request = chat.requests[0]
    assert (request.path, request.body["model"]) == (path, "org/model:tag")
    assert request.headers[header].removeprefix("Bearer ") == "the-right-key"


@pytest.mark.parametrize("prefix", ["ollama", "anthropic"])
async def test_openais_credentials_go_to_no_other_server(chat, monkeypatch, prefix):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "only-for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: only-for-openai")
    await chat.run(DONE, agent=Agent(resolve(f"{prefix}:m", base_url=chat.url, headers={"X-Mine": "1"})))
    assert "only-for-openai" not in str(chat.requests[0].headers)
    assert chat.requests[0].headers["x-mine"] == "1"


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://0.0.0.0:11434/v1"),
        ("box:99", "http://box:99/v1"),
        ("https://box/v1/", "https://box/v1"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert resolve("ollama:m").base_url == url


def test_the_address_of_one_operation_is_cut_back_to_that_of_the_api():
    pasted = "https://box/openai/deployments/m/chat/completions?api-version=2025-01-01"
    assert resolve("azure:m", base_url=pasted).base_url == "https://box/openai/v1"
    assert resolve("vllm:m", base_url="http://box/v1/chat/completions").base_url == "http://box/v1"


@pytest.mark.parametrize(
    "name",
    ["anthropic:claude-sonnet-4-5", "gemini:gemini-2.5-flash", "azure:gpt-4o", "openrouter:openai/gpt-4o"],
)
def test_each_paid_provider_has_prices_and_cached_input_is_cheaper(name):
    usage = resolve(name).tariff.usage
    assert 0 < usage(1000, 10, 900, 5, 50).cost < usage(1000, 10).cost


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("openai:m", {}, "Set OPENAI_API_KEY"),
        ("anthropic:m", {}, "Set ANTHROPIC_API_KEY"),
        ("gemini:m", {}, "Set GEMINI_API_KEY"),
        ("azure:m", {}, "Set AZURE_OPENAI_ENDPOINT"),
        ("vllm:m", {"base_url": "ftp://box"}, "not an http"),
        ("vllm:m", {"base_url": "http://box:port"}, "not an http"),
        ("vllm:m", {"api_key": "two\nlines"}, "line break"),
    ],
)
def test_what_is_missing_is_reported_by_check_and_not_when_the_agent_is_made(model, options, message):
    agent = Agent(resolve(model, **options))
    with pytest.raises(SearoomError, match=message):
        agent.model.check()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("antropic:m", {}, 'Did you mean "anthropic"'),
        ("gpt-5", {}, "PREFIX:NAME"),
        ("openai:", {}, "PREFIX:NAME"),
        (7, {}, "not a model"),
        ("openai:m", {"windw": 1}, 'Did you mean "window"'),
        ("openai:m", {"window": "8k"}, "number of tokens"),
        ("openai:m", {"price": 3}, "must be a Price"),
    ],
)
def test_a_wrong_model_is_refused_with_the_fix(model, options, message):
    with pytest.raises(SearoomError, match=message):
        resolve(model, **options)


async def test_an_unreachable_server_is_named_without_its_password():
    async with Rig("ollama") as rig:
        rig.url = rig.url.replace("//", "//ann:hunter2@")
    run = await rig.run(DONE)
    assert "Check that the server is running" in run.error
    assert "hunter2" not in repr(rig.events)


async def test_prices_and_windows_come_from_the_library(chat):
    import genai_prices

    model = chat.model("gpt-4o")
    counts = genai_prices.Usage(input_tokens=100, cache_read_tokens=60, output_tokens=20)
    cost = float(genai_prices.calc_price(counts, "gpt-4o", provider_id="openai").total_price)
    assert (await chat.run(DONE, agent=chat.agent(model))).usage.cost == cost > 0
    assert (model.window, chat.model("gpt-4o", window=999).window, chat.model().window) == (
        128_000,
        999,
        None,
    )


async def test_a_money_budget_on_a_model_with_no_price_is_an_error(chat):
    assert (await chat.run(DONE)).usage.cost is None
    with pytest.raises(SearoomError, match="no known price"):
        await chat.run(DONE, agent=chat.agent(budget=Budget(cost=1)))
    with pytest.raises(SearoomError, match="from 0 up"):
        Price(-1, 1)


def test_only_a_model_on_this_machine_is_free():
    resolve("ollama:qwen3").check(priced=True)
    for model in (
        resolve("ollama:gpt-oss:120b-cloud"),
        resolve("vllm:m", base_url="http://127.0.0.1.example"),
    ):
        with pytest.raises(SearoomError, match="no known price"):
            model.check(priced=True)


async def test_tokens_are_estimated_when_a_server_reports_none(chat):
    run = await chat.run(protocols.chat(DONE) | {"usage": None}, message="word " * 400)
    assert 400 < run.usage.input_tokens < 800


async def test_one_switch_forbids_real_models(chat, monkeypatch):
    monkeypatch.setenv("SEAROOM_FORBID_MODELS", "1")
    with pytest.raises(SearoomError, match="SEAROOM_FORBID_MODELS"):
        await chat.run(DONE)
    assert not chat.requests


async def test_a_pydantic_ai_model_works_as_it_is(chat, streaming, monkeypatch):
    needs(find_spec("pydantic_ai"), "needs the pydantic-ai extra")
    from pydantic_ai.models.test import TestModel

    monkeypatch.setenv("SEAROOM_FORBID_MODELS", "1")
    chat.streaming = streaming
    run = await chat.run(agent=Agent(TestModel(), tools=[chat.pay], budget=Budget(cost=1)))
    assert (run.output, chat.paid) == ('{"pay":"paid 1"}', [1])


async def test_one_model_serves_several_loops_and_leaves_no_warnings(chat):
    script = f"""
import asyncio, sys
from searoom import Agent
from searoom.models import resolve
agents = [Agent(resolve(name, base_url={chat.url!r})) for name in ("ollama:m", "anthropic:m")]
assert not {{"openai", "anthropic", "httpx2", "genai_prices"}} & set(sys.modules)
async def streamed(agent):
    return [item async for item in agent.stream("Hi")][-1]
for agent in agents:
    print(asyncio.run(agent.run("Hi")).output, asyncio.run(streamed(agent)).output)
    print(agent.run_sync("Hi").output, agent.run_sync("Hi").output)
"""
    chat.script = [DONE]
    command = [sys.executable, "-W", "always", "-c", script]
    done = await asyncio.to_thread(
        subprocess.run, command, capture_output=True, text=True, cwd=Path(__file__).parent
    )
    assert (done.stdout.split(), done.stderr) == (["Done."] * 8, "")
