"""Text files as people really save them, changed without touching a byte that was not asked for."""

from __future__ import annotations

import codecs
import difflib
import re
from collections import Counter
from dataclasses import replace

from searoom import ToolError
from searoom.core.values import frozen, shorten

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # Before UTF-16, whose mark it starts with.
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_LINE_END = re.compile(r"\r\n|\r(?!\n)|\n")


@frozen
class Text:
    content: str
    """With its own line ends, however mixed."""
    encoding: str = "utf-8"
    mark: bytes = b""

    @classmethod
    def decode(cls, data: bytes, name: str) -> Text:
        mark = next((each for each in _MARKS if data.startswith(each)), b"")
        # Latin-1 maps every byte, so even a wrong guess writes the untouched ones back as they were.
        for encoding in [_MARKS[mark]] if mark else ["utf-8", "cp1252", "latin-1"]:
            try:
                content = data[len(mark) :].decode(encoding)
            except UnicodeDecodeError:
                continue
            sample = content[:2000]
            if "\0" in content or len(_CONTROL.findall(sample)) > 2 + len(sample) / 50:
                break
            return cls(content, encoding, mark)
        raise ToolError(f'"{name}" is a binary file ({len(data):,} bytes), not text.')

    def encode(self, name: str) -> bytes:
        try:
            return self.mark + self.content.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ToolError(
                f'"{name}" is in {self.encoding}, which has no {error.object[error.start]!r}.'
                " Use an escape or another character."
            ) from None

    def plain(self) -> str:
        return self.content.replace("\r\n", "\n").replace("\r", "\n")

    def lines(self) -> list[str]:
        lines = self.plain().split("\n")
        return lines if lines[-1] else lines[:-1]

    def rewritten(self, content: str) -> Text:
        ending = _usual_ending(self.content)
        return replace(self, content=_LINE_END.sub(ending, content) if ending else content)

    def edited(self, old: str, new: str, everywhere: bool, name: str) -> tuple[Text, int]:
        """The text with `old` replaced, and in how many places. Any line end matches any other."""
        if not old or old == new:
            raise ToolError("`old` must be some text of the file, and differ from `new`.")
        if Text(old).plain() not in self.plain():
            raise ToolError(f'`old` is not in "{name}". Copy it exactly, spaces too.{self._closest(old)}')
        pattern = re.compile(f"(?:{_LINE_END.pattern})".join(map(re.escape, _LINE_END.split(old))))
        first = pattern.search(self.content)
        assert first
        # From just past the start, so that an overlapping match also counts as a second one.
        second = pattern.search(self.content, first.start() + 1 + first[0].startswith("\r\n"))
        if second and not everywhere:
            one, two = (len(_LINE_END.findall(self.content, 0, each.start())) + 1 for each in (first, second))
            raise ToolError(
                f'`old` is in "{name}" more than once (lines {one} and {two}).'
                " Add the lines around it, or set `all`."
            )
        usual = _usual_ending(self.content) or "\n"
        content, count = pattern.subn(
            lambda found: _LINE_END.sub(_usual_ending(found[0]) or usual, new), self.content
        )
        return replace(self, content=content), count

    def _closest(self, old: str) -> str:
        lines = [line[:200] for line in self.lines()[:5000]]
        close = difflib.get_close_matches(old.strip("\r\n").partition("\n")[0][:200], lines, n=1)
        return f" The closest is line {lines.index(close[0]) + 1}: {close[0]!r}" if close else ""


def _usual_ending(content: str) -> str:
    return next((ending for ending, _ in Counter(_LINE_END.findall(content)).most_common(1)), "")


def diff(name: str, before: Text | None, after: Text) -> str:
    source = f"a/{name}" if before else "/dev/null"
    old = before.lines() if before else []
    lines = difflib.unified_diff(old, after.lines(), source, f"b/{name}", lineterm="")
    return "\n".join(lines) or "No line changes."


def clip(line: str, limit: int) -> str:
    return line if len(line) <= limit else f"{shorten(line, limit)} [{len(line):,} characters in all]"
