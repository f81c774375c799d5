import csv
import io
import json
import re

import pytest
import yaml
from hypothesis import strategies as st

from searoom import Policy, UsageError
from searoom.evals import load_cases
from searoom.examples.builds.junit import ranked
from searoom.examples.cards.catalog import Catalog
from searoom.examples.incidents.tickets import read_tickets
from searoom.files import layout, read_document, read_table, read_text, read_yaml
from searoom.harness import Skills, mcp_file
from tests.documents import word_xml
from tests.files.test_word import NUMBERING, item, para
from tests.fuzz.fuzzing import fuzz, mutated, outcome, soup, values

YAML = (
    *"-:[]{},#&*!|>'\"?%",
    "- ",
    ": ",
    "a",
    "&a ",
    "*a",
    "<<: ",
    "=",
    "---",
    "2026-13-45",
    "0x_",
    "1_",
    "._",
    "~",
)
TABLE = (*',;|"#[]{}:', "\r", "name", "1", "2.5", '"name":', "```", "null", "NaN", '"\\ud800"')


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")

    def saved(content, name="file"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return saved


@fuzz(st.binary(max_size=12))
def test_any_bytes_are_text_or_refused(saved, data):
    text = outcome(UsageError, read_text, saved(data)) or ""
    assert not {"\0", "\r"} & set(text)


@fuzz(soup(*YAML), cases=200)
def test_any_yaml_is_read_or_refused(saved, text):
    outcome(UsageError, read_yaml, saved(text))


@fuzz(values, st.sampled_from([json.dumps, yaml.safe_dump]))
def test_what_a_library_writes_reads_back_or_is_refused(saved, value, dump):
    try:
        assert read_yaml(saved(dump(value))) == value
    except UsageError as error:
        assert dump is yaml.safe_dump and re.search("another number|tag", str(error))


@fuzz(soup(*TABLE), st.sampled_from([(), ("name",)]), cases=200)
def test_any_table_is_read_or_refused(saved, text, columns):
    for row in outcome(UsageError, read_table, saved(text), columns) or ():
        assert re.fullmatch(r"(line|item) [1-9]\d*", row.place)


@fuzz(
    st.lists(st.tuples(*[st.text('ab1 ,;|"\n\té', max_size=6).map(str.strip)] * 2), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["", "Our stock\r\n\r\n"]),
)
def test_rows_that_csv_writes_read_back(saved, rows, separator, encoding, title):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("Name", "Note"), *rows])
    found = read_table(saved((title + text.getvalue()).encode(encoding)), ["name", "note"])
    assert [(row["name"], row["note"]) for row in found] == list(filter(any, rows))


@fuzz(
    soup(
        "# ", "- ", "1. ", "> ", "```", "---", "===", "|", "    ", "\n", "\n\n", "word", "[a]: b", "<p>", "\f"
    ),
    cases=120,
)
def test_markdown_loses_no_word(saved, text):
    if document := outcome(UsageError, read_document, saved(f"\ufeff{text}", "file.md")):
        assert document.text.count("word") == text.count("word")


BODY = (
    item(1, 0)
    + item(3, 2)
    + f"<tbl><tr><tc>{para('a', '<outlineLvl val=@1@/>')}</tc></tr></tbl>".replace("@", '"')
)


@fuzz(
    mutated(word_xml(BODY, numbering=NUMBERING))
    | st.builds(
        lambda number, at: word_xml(
            *[BODY.replace(f'"{at}"', number)], numbering=NUMBERING.replace(f'"{at}"', number)
        ),
        st.sampled_from(['""', '"-1"', '"x"', '"99999999999"', '"0"', '"1.5"', '"\'"']),
        st.integers(0, 9),
    ),
    cases=50,
)
def test_a_broken_word_file_is_refused_or_has_its_text(saved, data):
    if document := outcome(UsageError, read_document, saved(data, "file.docx")):
        assert document.blocks[-1].text == "a"


place = st.integers(0, 800).map(float)
words = st.sampled_from(["word", "Word.", "1.", "4.2", "(a)", "•", "word-", "\xad", "7", "\ufffd"])
lines = st.builds(
    layout.Line,
    st.builds(str.join, st.sampled_from(" \t"), st.lists(words, min_size=1, max_size=3)),
    *(st.integers(1, 2), st.integers(0, 1), place, place, st.sampled_from([700.0, 694.0, 688.0, 20.0])),
    *(st.sampled_from([0.0, 10.0, 10.0, 18.0]), st.booleans()),
)


@fuzz(st.lists(lines, max_size=6), cases=50)
def test_rebuilding_paragraphs_loses_no_letter(drawn):
    [kept] = layout.without_margins([layout.Page(842, drawn, [], 0, [])])
    assert all(line in kept for line in drawn if "word" in line.text)
    rebuilt = "".join(block.text for block in layout.paragraphs(kept))
    assert re.findall(r"\w", rebuilt) == re.findall(r"\w", "".join(line.text for line in kept))


SAMPLES = {
    "cards.csv": (Catalog, "name,fee,apr,rewards,travel\nBlue,$1.5,9-12,3% dining; 2x fuel,4\n"),
    "cards.json": (Catalog, '[{"name": "Blue", "fee": 1, "rewards": {"travel": 3}, "perks": ["a"]}]'),
    "tickets.csv": (read_tickets, "subject,opened,closed\nDown,13/03/2026 09:00+01:00,46100.5\n"),
    "report.xml": (
        ranked,
        '<testsuite timestamp="0001-01-01T09:00"><testcase name="a"><error/></testcase></testsuite>',
    ),
    "policy.yaml": (Policy.load, "rules:\n- {ask: args.a > 1, approvers: {roles: [b]}, timeout: 4h}\n"),
    "cases.yaml": (load_cases, "cases:\n- {message: a, contains: [1], calls: [{tool: b, args: {c: 1}}]}\n"),
    "cases.csv": (load_cases, 'message,contains,user,tags\nHi,"[""a""]","{\'id\': 1}",b\n'),
    "cases.jsonl": (load_cases, '{"message": "a", "matches": "b+", "tags": ["c"]}\n'),
    "mcp.json": (
        mcp_file.read,
        '{"mcpServers": {"a": {"command": "${A:-b}", "args": [1], "timeout": 1,}}} // c',
    ),
    "SKILL.md": (lambda path: Skills(path.parent), "---\nname: a-b\ndescription: Use when: c\n---\nText\n"),
}


@pytest.mark.parametrize("name", SAMPLES)
@fuzz(st.data(), cases=20)
def test_a_damaged_file_of_any_format_is_read_or_refused(saved, name, data):
    read, sample = SAMPLES[name]
    assert read(saved(sample, name))
    outcome(UsageError, read, saved(data.draw(mutated(sample, (*YAML, *TABLE, "9" * 5000))), name))
