"""The parsers of what a model asks for: text calls, JSON among words, edits, references and addresses."""

import json
import re
from types import SimpleNamespace
from urllib.parse import urlsplit

from hypothesis import strategies as st

from searoom import Call, ToolError, UsageError
from searoom.answers import TemplateRenderer
from searoom.core.placeholders import conceal, reveal
from searoom.core.secrets import scrub
from searoom.guardrails import hosts
from searoom.harness.text import Text
from searoom.models.replies import json_field, json_object
from searoom.planners import When, model_schema, plans, react
from tests.fuzz.fuzzing import fuzz, outcome, soup, values

JSON = (*'{}[]":,1`', '"call"', '"args"', '"answer"', '"ask"', '{"a":', "```json\n", "null")
ONE_TOOL = SimpleNamespace(tools=[SimpleNamespace(name="pay", parameters={"properties": {"to": {}}})])


@fuzz(soup(*JSON, "pay", "(", ")", "**", "\nAction Input:"))
def test_any_text_action_is_a_call(text):
    call = react._call(ONE_TOOL, text)
    assert call.tool and isinstance(call.args, dict)


@fuzz(values, st.sampled_from(["{}", "```json\n{}\n```", "{} That should do it."]), cases=20)
def test_an_object_among_words_reads_back(value, form):
    args = {"to": value}
    text = form.format(json.dumps(args))
    assert json_object(f"Here: {text}") == args
    assert react._call(ONE_TOOL, f"`pay`\n**Action Input:** {text}") == Call("pay", args)
    choice = form.format(json.dumps({"call": "pay", "args": args}))
    assert model_schema.parse(choice, (), False) == Call("pay", args)


@fuzz(soup(*JSON))
def test_any_reply_has_an_object_or_none(text):
    assert isinstance(json_object(text), dict | None)
    json_field(text, "answer")
    model_schema.parse(text, ("ask",), False)


@fuzz(st.text("ab.\r\n", max_size=8), st.text("ab.\r\n", min_size=1, max_size=2))
def test_an_edit_agrees_with_replace_whatever_the_line_ends(content, old):
    before, wanted = Text(content).plain(), Text(old).plain()
    edited = outcome(ToolError, Text(content).edited, old, "\\1", True, "file")
    assert (edited[0].plain() if edited else before) == before.replace(wanted, "\\1")


@fuzz(soup("$a", "$b", ".", ".c", ".0", ".-1", most=4))
def test_a_reference_is_filled_or_named(text):
    found = outcome(LookupError, plans.filled, text, {"a": {"c": [7]}})
    assert found in (text, None) or list(plans.references(text, ["a"])) == ["a"]


@fuzz(soup("good.test", "bad.test", *"@:/.#?[]%", "80", most=6))
def test_the_host_that_a_client_would_reach_is_among_those_checked(rest):
    url = f"https://{rest}"
    if outcome(ValueError, lambda: urlsplit(url).hostname) == "bad.test":
        assert {hosts._host(each) for each in hosts._authorities(url, "url")} - {"good.test"}


@fuzz(soup("ann", "ann@a.test", "[", "]", ".", "://", "?key="))
def test_what_is_concealed_is_revealed_and_a_known_secret_is_always_scrubbed(text):
    secrets = {"[NAME_1]": "ann", "[EMAIL_1]": "ann@a.test"}
    assert "ann" not in conceal(text, secrets) and reveal(conceal(text, secrets), secrets) == text
    assert not re.search(r"ann@a\.test", scrub(text, "ann@a.test"))


@fuzz(soup("{{", "}}", "{%", "%}", *"{}[].!:|(", "result", "if ", "money", most=8))
def test_any_template_loads_or_is_refused(text):
    outcome(UsageError, TemplateRenderer, {"pay": text})
    outcome(UsageError, lambda: When("pay", answer=text))
