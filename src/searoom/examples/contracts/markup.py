"""Takes the markup out of a Markdown contract, so that it scores as it reads on the screen."""

from __future__ import annotations

import re
from dataclasses import replace

from markdown_it import MarkdownIt
from markdown_it.token import Token

from searoom.files import Document

_QUOTED = re.compile(r"(?m)^(?: *+>)+ ?")
_TAGS = {
    "/?(a|b|i|u|em|strong|span|mark|ins|font|small|big|sub|sup|code|abbr|wbr)|/(li|td|th)": "",
    "/?(p|div|ul|ol|table|thead|tbody|tr|blockquote|center|h[1-6])": "\n\n",
    "br": "\n",
    "li": "\n\n• ",
    "td|th": " | ",
}


def unmarked(document: Document) -> Document:
    """A link leaves its words, and an entity its character. What only looks like a tag stays."""
    parser, links = MarkdownIt("commonmark"), dict[str, object]()
    MarkdownIt("commonmark").disable("inline").parse(document.text, links)
    blocks = []
    for block in document.blocks:
        [parsed] = parser.parseInline(_QUOTED.sub("", block.text), links)
        blocks.append(replace(block, text="".join(map(_shown, parsed.children or ()))))
    return Document(tuple(blocks))


def _shown(token: Token) -> str:
    if token.type == "html_inline" and (tag := re.match(r"<(/?\w+)", token.content.lower())):
        return next((shown for tags, shown in _TAGS.items() if re.fullmatch(tags, tag[1])), token.content)
    return "\n" if token.type in ("softbreak", "hardbreak") else token.content
