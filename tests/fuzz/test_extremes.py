"""Very long and very deep input. At this length, a parser that rescans its text takes many seconds."""

import json
import time

import pytest

from searoom import Policy, SearoomError, ToolError
from searoom.answers import TemplateRenderer
from searoom.core.durations import duration
from searoom.core.secrets import scrub
from searoom.evals import Case, load_cases
from searoom.examples.cards.catalog import Catalog
from searoom.examples.incidents.tickets import read_tickets
from searoom.files import read_table, read_yaml
from searoom.harness import mcp_file
from searoom.harness.text import Text
from searoom.models.calls import read_call
from searoom.models.replies import json_object
from searoom.objectives import Cron
from searoom.planners import When
from tests.fuzz.fuzzing import outcome

TEXTS = ("1" * 40_000 + "!", "1" + " " * 40_000 + "!", "(" * 40_000, "${" * 20_000, '{"a":' * 8000)
FILES = {
    "yaml": (read_yaml, "a: {text}"),
    "table": (read_table, "{text}"),
    "cases": (load_cases, '{{"message": "a", "given": {quoted}}}'),
    "mcp": (mcp_file.read, '{{"servers": {{"a": {{"command": {quoted}}}}}}}'),
    "cards": (Catalog, '{{"name": "a", "rewards": {quoted}, "apr": {quoted}}}'),
    "tickets": (read_tickets, '{{"subject": "a", "opened": {quoted}}}'),
}
PARSERS = {
    "condition": lambda text: Policy([{"deny": text}]),
    "duration": lambda text: duration("timeout", text),
    "cron": lambda text: Cron(f"{text[:-1]} * * * *"),
    "template": lambda text: TemplateRenderer({"pay": "{{ " + text[:5000] + " }}"}),
    "pattern": lambda text: (When(text[:2000], answer="a"), Case("a", matches=text[:2000])),
    "call": lambda text: (read_call("pay", text, "1"), json_object(text)),
    "edit": lambda text: Text("a\n" * 20_000).edited("a\n" * 10_000 + text, "b", False, "file"),
    "secrets": scrub,
}


@pytest.mark.parametrize("name", [*FILES, *PARSERS])
def test_extreme_input_is_read_or_refused_at_once(tmp_path, name):
    def read(text):
        reader, form = FILES[name]
        (tmp_path / "file").write_text(form.format(text=text, quoted=json.dumps(text)))
        reader(tmp_path / "file")

    start = time.process_time()
    for text in TEXTS:
        outcome((SearoomError, ToolError), PARSERS.get(name, read), text)
    assert time.process_time() - start < 5
