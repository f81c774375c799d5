"""Cuts Markdown into blocks, and leaves out what is struck or commented out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from markdown_it import MarkdownIt

from searoom.files.blocks import Block, legible

_FRONT_MATTER = re.compile(r"(?s)---\n\w[^\n]*:.*?\n---(?:\n|$)")
# A NUL stands between blocks. Each search stops at the next opening, so that unclosed ones cost little.
_WITHDRAWN = re.compile(
    r"""(?imsx)
    \\[^\0] | (?<!`)(?P<ticks>`{1,9}+)[^\0]+?(?<!`)(?P=ticks)(?!`) | (?<!~)~~~++[^\0]*?~~~+
    | (?P<gone>
        <!--(?:(?!<!--)[^\0])*?-->
        | (?<![^\0\n])\[[^]\0\n]{1,20}\]:\ (?:\#|<>)\ [("'][^\0\n]*
        | (?<!~)~~(?![\s~])(?:(?!~~|\n\|)[^\0])++(?<!\s)~~(?!~)
        | <(?P<tag>del|s|strike)(?:\ [^<>]*)?>(?:(?!<(?P=tag)[ >]).)*?</(?P=tag)>
    )(?P<gap>[ \n]?)"""
)


def markdown_blocks(text: str) -> list[Block]:
    blocks = list(_cut(legible(text)))  # Or an invisible character before "#" would hide a heading.
    texts = _WITHDRAWN.sub(_what_stays, "\0".join(each.text for each in blocks)).split("\0")
    return [replace(each, text=kept) for each, kept in zip(blocks, texts, strict=True)]


def _what_stays(found: re.Match[str]) -> str:
    """Code and escapes stay. What goes leaves no double space, and no empty line."""
    if not found["gone"]:
        return found[0]
    doubled = found.string[found.start() - 1] == found["gap"]
    return "\0" * found[0].count("\0") + ("" if doubled else found["gap"])


def _cut(text: str) -> Iterator[Block]:
    """The source is cut where a block starts, so that no line is lost and quotations match the file."""
    if front := _FRONT_MATTER.match(text):
        yield Block(front[0])
        text = text[front.end() :]
    lines = text.split("\n")
    tokens = MarkdownIt("commonmark").enable("table").disable("inline").parse(text)
    starts: dict[int, Block | None] = {0: None}
    for at, token in enumerate(tokens):
        if token.map and token.type == "heading_open" and token.level == 0:
            starts[token.map[0]] = Block(tokens[at + 1].content, heading=int(token.tag[1]))
            starts[token.map[1]] = None
        # An item's marker may stand alone on the line above its first paragraph.
        elif token.map and (
            token.level == 0
            or token.type == "list_item_open"
            or (token.type == "paragraph_open" and tokens[at - 1].type != "list_item_open")
        ):
            starts[token.map[0]] = None
    cuts = sorted(starts)
    for start, end in zip(cuts, [*cuts[1:], len(lines)], strict=True):
        yield starts[start] or Block("\n".join(lines[start:end]))
