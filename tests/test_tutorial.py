"""The tutorial works as written: its files are saved and its commands are run, in order."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parent.parent / "docs" / "tutorial.md").read_text("utf-8")
BLOCK = re.compile(r'(?ms)^```(?P<kind>\w*)(?: title="(?P<file>.+?)")?\n(?P<body>.*?)^```\n')


def pattern(shown):
    """A line of `…` stands for any lines, and `…` within a line for any part of it."""
    return "".join(
        r"(?:.*\n)*" if line == "…" else re.escape(line).replace("…", ".*") + "\n"
        for line in shown.splitlines()
    )


@pytest.mark.timeout(400)
@pytest.mark.skipif(sys.platform == "win32", reason="The commands are for a POSIX shell.")
def test_each_command_prints_what_the_page_shows(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    blocks = BLOCK.finditer(PAGE)
    for block in blocks:
        if block["file"]:
            (tmp_path / block["file"]).write_text(block["body"], "utf-8")
            continue
        shown = next(blocks)
        assert (block["kind"], shown["kind"]) == ("sh", "text")
        ended = subprocess.run(
            ["sh", "-ec", block["body"]],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        matches = re.fullmatch(pattern(shown["body"]), ended.stdout)
        assert ended.returncode == 0 and matches, f"{block['body']}\n{ended.stdout}"
    assert len((tmp_path / "ledger.txt").read_text().splitlines()) == 4


def test_the_prose_names_each_file_just_before_it():
    for block in BLOCK.finditer(PAGE):
        paragraph = PAGE[: block.start()].rstrip().rpartition("\n\n")[2]
        assert not block["file"] or f"`{block['file']}`" in paragraph
