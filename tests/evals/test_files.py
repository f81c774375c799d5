import pytest

from searoom import SearoomError, User
from searoom.evals import Case, load_cases

WANTED = [
    Case(
        "Refund 17, café", name="a", contains=["1.50", "no"], calls=[{"refund": {"amount": 5}}], max_calls=2
    ),
    Case("#2: hello", name="b", never=["refund", "close"], approve=False),
]
YAML = """\
- name: a
  message: Refund 17, café
  expect:
    contains: [1.50, no]
    calls: [{tool: refund, args: {amount: 5}}]
    max_calls: 2
- {name: b, message: "#2: hello", never: [refund, close], approve: no}
"""
JSONL = """\
{"id": "a", "input": "Refund 17, café", "contains": ["1.50", "no"], "calls": [{"refund": {"amount": 5}}], "maxCalls": 2}

{"id": "b", "input": "#2: hello", "never": "refund, close", "approve": false, "equals": null, "_mine": 1}
"""  # noqa: E501
CSV = """\
Message,Name,Contains,Calls,Max calls,Never,Approve
"Refund 17, café",a,"1.50
no","[{""refund"": {""amount"": 5}}]",2.0,,
#2: hello,b,,,,refund; close,FALSE
"""
PANDAS = """\
My cases

;name;message;contains 1;contains 2;calls;max_calls;never;approve
0;a;Refund 17, café;1.50;no;[{'refund': {'amount': 5}}];2;;
;;;;;;;;
1;b;#2: hello;;;;;['refund', 'close'];no
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.yaml", YAML), ("a.JSONL", JSONL), ("a.csv", CSV), ("b.csv", PANDAS), ("a.txt", YAML), ("a", CSV)],
    ids=lambda value: value[:7],
)
def test_every_spelling_reads_as_the_same_cases(tmp_path, name, text, encoding, newline):
    (tmp_path / name).write_bytes(text.replace("\n", newline).encode(encoding))
    assert load_cases(tmp_path / name) == WANTED


def test_defaults_documents_arrays_and_folders(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "defaults: {user: {id: ann, roles: staff}, contains: 1.0}\n"
        "cases:\n  - Hi\n  - {message: Bye, user: bo}\n"
        "---\nmessage: Alone\n"
    )
    (tmp_path / "b.json").write_text('[\n  {"message": "Listed"}\n]')
    (tmp_path / "hooks.py").write_text("")
    assert [(each.message, each.user, each.contains) for each in load_cases(tmp_path)] == [
        ("Hi", User("ann", ["staff"]), ("1.0",)),
        ("Bye", User("bo"), ("1.0",)),
        ("Alone", User("local"), ()),
        ("Listed", User("local"), ()),
    ]


def test_text_that_only_looks_like_a_list_stays_text():
    assert Case("Hi", contains="[EMAIL_1]", matches="[0-9]+").contains == ("[EMAIL_1]",)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (
            "a.yaml",
            "- message: a\n- message: b\n  contans: x\n",
            'line 2: .*"contans". Did you mean "contains"',
        ),
        ("a.yaml", "- message: a\n- contains: x\n", 'line 2: a case needs a "message"'),
        ("a.yaml", "- message: a\n  contains: x\n  contains: y\n", "line 3: .*twice"),
        ("a.yaml", "- message: a: b\n", "line 1 is not valid YAML"),
        ("a.yaml", "- message: a\n  matches: '('\n", "line 1: .*not a regular expression"),
        ("a.yaml", "# nothing\n", "no cases"),
        ("a.jsonl", '{"message": "a"}\n{"message": "b"\n', "line 2: this is not valid JSON"),
        ("a.jsonl", '{"message": "a"}\n{"message": "b", "input": "c"}', "line 2: .*twice"),
        ("a.jsonl", '{"message": "a", "reference": {"cost": NaN}}', "line 1: .*must be a number"),
        ("a.jsonl", "[" * 100_000, "line 1: .*nested too deeply"),
        ("a.csv", "message,max_calls\na,1\nb,many\n", 'line 3: "max_calls": expected a whole number'),
        ("a.csv", "message,contains\na,b,c\n", "line 2: a cell is under no heading"),
        ("a.csv", 'message,contains\na,b\n"c,d\ne,f\n', "line 3 is not valid CSV"),
        ("a.csv", "title\nmessage,contans\na,b\n", 'line 2: there is no key "contans"'),
        ("a.csv", "a,b\n", "line 1: no row is a header"),
    ],
    ids=lambda value: value[:20],
)
def test_an_error_names_the_file_and_the_line(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(SearoomError, match=f"{name}: .*{words}"):
        load_cases(tmp_path / name)


@pytest.mark.parametrize("cell", ["12", "12.0", "12,00", "1.2E+01", "1,20E+01"])
def test_a_count_reads_as_a_spreadsheet_writes_it(cell):
    assert Case("Hi", max_calls=cell).max_calls == 12


@pytest.mark.parametrize("cell", ["1.000", "1.25E+01", "1E+99"])
def test_a_count_that_is_ambiguous_or_not_whole_is_refused(cell):
    with pytest.raises(SearoomError, match="whole number"):
        Case("Hi", max_calls=cell)
