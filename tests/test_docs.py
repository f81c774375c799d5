"""The manual stays true: its examples run, its links lead somewhere, and its commands and imports exist.

The Python blocks of one page share a namespace. One marked `no-run` is only compiled, and a block of any
language with `title="x"` is first written to the file x.
"""

import ast
import asyncio
import inspect
import re
import shlex
import sys
import types
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from scripts.surface import commands, python

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
BLOCK = re.compile(r"^```python( no-run)?\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE = re.compile(r"^```\w+ title=\"([\w./-]+)\"\n(.*?)^```", re.DOTALL | re.MULTILINE)
SPAN = re.compile(r"`((?:[^`\n]|\n(?!\n))+)`")
COMMAND = re.compile(r"(?:^|[$&;|] |\$\(|/bin/|-m |exec \w+ )searoom +(.*)", re.MULTILINE)


def name(page):
    return page.relative_to(ROOT).as_posix()


def each_page(pattern=""):
    pages = [page for page in PAGES if re.search(pattern, page.read_text("utf-8"))]
    return pytest.mark.parametrize("page", pages, ids=name)


@each_page(BLOCK)
def test_the_examples_run(page, tmp_path, monkeypatch):
    text, module = page.read_text("utf-8"), types.ModuleType("doc_example")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for path, content in FILE.findall(text):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content, "utf-8")

    async def run_blocks():
        for block in BLOCK.finditer(text):
            source = "\n" * text.count("\n", 0, block.start(2)) + block[2]
            code = compile(source, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            if not block[1] and inspect.isawaitable(result := eval(code, vars(module))):
                await result

    asyncio.run(run_blocks())


def links(page):
    """The file and the anchor of each link inside the project."""
    prose = SPAN.sub("", FENCE.sub("", page.read_text("utf-8")))
    for target in re.findall(r"\]\(([^)\s]+)\)", prose):
        if not re.match(r"\w+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(text):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ +(.*)", FENCE.sub("", text))
    plain = (re.sub(r"\]\([^)]*\)|[^\w\- ]", "", each.strip().lower()) for each in headings)
    counts = Counter(each.replace(" ", "-") for each in plain)
    return {f"{anchor}-{n}" if n else anchor for anchor, count in counts.items() for n in range(count)}


def test_anchors_are_made_as_github_makes_them():
    text = "# The owner's `run_id`\n## [Sub-agents](a.md)\n```sh\n# remark\n```\n## Limits\n### Limits\n"
    assert anchors(text) == {"the-owners-run_id", "sub-agents", "limits", "limits-1"}


@each_page(r"\]\(")
def test_links_lead_somewhere(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path.read_text("utf-8")))
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {path for path, _ in links(page) if path in PAGES} - {*reached}
    assert [name(page) for page in PAGES if page not in reached] == []


@cache
def command_line():
    """Each command's flags, and whether it is a group of commands."""
    table = {}
    for path, command in commands.commands():
        flags = {flag for each in commands.parameters(command) for flag in (*each.opts, *each.secondary_opts)}
        table[path] = flags | {"-h", "--help"}, hasattr(command, "commands")
    return table


def mistakes(line):
    """The words that the command line would not know, in what follows `searoom`."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    path, words = "searoom", []
    for word in lexer:
        if word[:1] in set("|&;)>"):
            break
        words.append(word.strip("[]"))
    while command_line()[path][1] and words and re.fullmatch(r"[a-z][\w-]*", words[0]):
        path += f" {words.pop(0)}"
        if path not in command_line():
            return [path]
    known = command_line()[path][0]
    if path == "searoom demo":
        options = commands.demo_options()
        meant = commands.DEMOS.get(words[0]) if words else None
        known = known | {option.flag for demo, option in options if meant in (demo, None)}
    flags = (word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word))
    return [f"{path} {flag}" for flag in flags if flag not in known]


def commands_in(text):
    blocks = [code for language, code in FENCE.findall(text) if language in ("", "sh", "bash", "console")]
    spans = [" ".join(span.split()) for span in SPAN.findall(FENCE.sub("", text))]
    lines = [line for code in (*blocks, *spans) for line in COMMAND.findall(code.replace("\\\n", " "))]
    for line in lines:  # It grows, as one line may hold several commands.
        lines += COMMAND.findall(f" {line}")
    return lines


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("`searoom prune --older-than 90d [--dry-run]` and `searoom policy COMMAND`", []),
        ("`searoom\nrunz`, `searoom policy tset a.py`", ["searoom runz", "searoom policy tset"]),
        ("```sh\nsearoom run a.py 'say --hi' \\\n --dry  # --no\n```", ["searoom run --dry"]),
        (
            "```sh\nT=$(searoom tokens create a --for=1) && curl --json x\n```",
            ["searoom tokens create --for"],
        ),
        ("```console\n$ searoom runs | head -n 1 && searoom pending -x\n```", ["searoom pending -x"]),
        ("`searoom demo cards --catalog a.csv --db b.json`", ["searoom demo --db"]),
    ],
)
def test_a_wrong_command_or_flag_is_found(text, wrong):
    assert [each for line in commands_in(text) for each in mistakes(line)] == wrong


@each_page("searoom ")
def test_commands_and_their_flags_exist(page):
    assert [each for line in commands_in(page.read_text("utf-8")) for each in mistakes(line)] == []


def imports(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


def test_examples_import_public_names_only():
    public = {*python.exported(), *python.PACKAGES}
    used = [
        (name(page), each)
        for page in PAGES
        for language, code in FENCE.findall(page.read_text("utf-8"))
        if language == "python"
        for each in imports(inspect.cleandoc(f"\n{code}"))
    ]
    assert [
        (page, each) for page, each in used if each.split(".")[0] == "searoom" and each not in public
    ] == []
