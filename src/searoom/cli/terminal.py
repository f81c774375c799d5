"""A run as it happens, in a terminal.

What a model or a tool wrote only ever reaches Rich through `printable`, as `Text` or as Markdown with no
HTML and no hidden links. A draft is shown in a region that is wiped, since the answer may yet differ.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.markdown import Markdown
from rich.panel import Panel
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from searoom import Act, Request
from searoom import events as ev
from searoom.cli import report
from searoom.cli.output import printable
from searoom.cli.views import View
from searoom.core.values import Args, as_text

DRAFT_SHOWN = 6000
CALLS_SHOWN = 6
_MARKS = {"ok": ("✓", "green"), "dry": ("○", "yellow"), "denied": ("⊘", "yellow"), "cancelled": ("⊘", "dim")}
_TODO = {"done": ("☑", "dim"), "doing": ("▸", "bold")}
_DIFF = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}


@dataclass
class _Call:
    tool: str
    args: Args
    depth: int
    began: float = field(default_factory=time.monotonic)

    def label(self) -> str:
        return report.signature(self.tool, self.args)


class TerminalView(View):
    live = True

    def __init__(self, console: Console | None = None) -> None:
        self.console = console or Console(markup=False, highlight=False, emoji=False)
        self._draft = ""
        self._calls: dict[tuple[str, str], _Call] = {}
        self._steps: dict[str, int] = {}
        self._since = time.monotonic()
        self._spinner = Spinner("dots", style="cyan")

    @contextmanager
    def working(self) -> Iterator[None]:
        self._since = time.monotonic()
        try:
            with _no_echo(), Live(self, console=self.console, transient=True, refresh_per_second=10):
                yield
        finally:
            self._draft, self._calls, self._steps = "", {}, {}

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """The region that is redrawn, from Rich's own thread: the end of the draft, and what is running."""
        if draft := self._draft:
            lines = console.render_lines(markdown(draft[-DRAFT_SHOWN:]), options, pad=False)
            yield SegmentLines(lines[-max(console.height - 3, 1) :], new_lines=True)
        now = time.monotonic()
        running = [(call.label(), call.began) for call in list(self._calls.values())]
        for label, began in running[:CALLS_SHOWN] or [("Writing" if draft else "Thinking", self._since)]:
            line = Text.assemble(self._spinner.render(now), " ", _line(label, options.max_width - 12))  # type: ignore[arg-type]
            yield line.append(f" {now - began:.0f} s" if now - began >= 2 else "", "dim")
        if len(running) > CALLS_SHOWN:
            yield Text(f"  and {len(running) - CALLS_SHOWN} more", "dim")

    def recall(self, events: list[ev.Event]) -> None:
        for event in events:
            self._track(event)

    def _track(self, event: ev.Event) -> _Call | None:
        """Keep the list of calls that are open, and return the one that this event closes."""
        depth = event.run_id.count("~call")
        match event:
            case ev.Decided(decision):
                step = self._steps[event.run_id] = self._steps.get(event.run_id, 0) + 1
                for position, call in enumerate(decision.calls if isinstance(decision, Act) else (), 1):
                    self._calls[event.run_id, f"{step}.{position}"] = _Call(call.tool, call.args, depth)
            case ev.Nested(path, tool, args, child) if not child:
                self._calls[event.run_id, path] = _Call(tool, args, depth + path.count(".") - 1)
            case ev.Checked(path) | ev.Attempted(path) if (event.run_id, path) in self._calls:
                known = self._calls[event.run_id, path]  # An edit is shown, and defaults are not.
                known.args = {name: event.args.get(name, value) for name, value in known.args.items()}
            case ev.Returned(path, tool):
                closed = self._calls.pop((event.run_id, path), None)
                if closed is None or closed.tool != tool:
                    # A child that was resumed is followed from its middle, so its steps are miscounted.
                    stale = (
                        key
                        for key, call in self._calls.items()
                        if (key[0], call.tool) == (event.run_id, tool)
                    )
                    closed = self._calls.pop(next(stale, ("", "")), None)
                return closed
        return None

    def show(self, item: ev.Event | ev.Delta) -> None:
        if isinstance(item, ev.Delta):
            self._draft = "" if item.drop else self._draft + item.text
            return
        closed = self._track(item)
        match item:
            case ev.Decided(decision) if "~call" not in item.run_id:
                self._draft, self._since = "", time.monotonic()
                if isinstance(decision, Act) and decision.text.strip():
                    self.console.print(markdown(decision.text))
            case ev.Noted({"todos": list(todos)}):
                for todo in todos:
                    self.console.print(_todo(todo))
            case ev.Returned(tool="write_todos", status="ok"):
                pass  # The list has just been shown.
            case ev.Returned() if closed:
                self._result(closed, item)
                self._since = time.monotonic()
            case ev.Remarked(topic, text):
                self.console.print(_line(f"· {topic}: {text}", self.console.width, "dim"))
            case ev.Compacted():
                self.note("· The earlier conversation was summarised, to fit the model's window.")

    def _result(self, call: _Call, event: ev.Returned) -> None:
        mark, colour = _MARKS.get(event.status, ("✗", "red"))
        indent = "  " * call.depth
        room = self.console.width - len(indent) - 4
        self.console.print(Text.assemble(indent, (mark, colour), " ", _line(call.label(), room)))
        if event.value is not None and (text := as_text(event.value).strip()):
            first, *rest = text.split("\n")
            more = f" (+{report.count(len(rest), 'line')})" if rest else ""
            style = "dim" if event.status == "ok" else colour
            shown = _line(first, room * (1 if event.status == "ok" else 3) - len(more), style)
            lines = shown.append(more, "dim").wrap(self.console, max(room, 8))
            self.console.print(Text.assemble((f"{indent}  └ ", "dim"), Text(f"\n{indent}    ").join(lines)))

    def note(self, text: str) -> None:
        self.console.print(Text(printable(text), "dim"), soft_wrap=True)

    def error(self, text: str) -> None:
        self.console.print(Text(printable(text), "red"), soft_wrap=True)

    def answer(self, output: object) -> None:
        text = report.output_text(output)
        self.console.print(markdown(text) if isinstance(output, str) else Text(printable(text)))

    def request(self, request: Request) -> None:
        if request.kind == "question":
            self.answer(request.text)
            return
        parts: list[RenderableType] = []
        if request.tool:
            parts.append(Text(printable(request.tool), "bold"))
            for name, value in request.args.items():
                text = as_text(value)
                if request.preview and "\n" in text and _covers(request.preview, text):
                    text = f"({report.count(len(text.splitlines()), 'line')}, shown below)"
                parts.append(Text.assemble((printable(f"  {name}: "), "dim"), printable(text)))
        if request.preview:
            parts.append(_diff(request.preview))
        parts += [Text(printable(line), "yellow") for line in report.terms(request)]
        title = Text(printable(f"{report.headline(request)} · {request.id}"))
        self.console.print(Panel(Group(*parts), title=title, title_align="left", border_style="yellow"))


@contextmanager
def _no_echo() -> Iterator[None]:
    """Keys pressed meanwhile would tear the redrawn region. They wait for the next prompt."""
    if sys.platform == "win32" or not _in_foreground():
        yield
        return
    import termios

    before = termios.tcgetattr(sys.stdin)
    quiet = [*before[:3], before[3] & ~termios.ECHO, *before[4:]]
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


def _in_foreground() -> bool:
    """A job in the background would be stopped for changing the terminal."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return False


def markdown(text: str) -> Markdown:
    rendered = Markdown("", hyperlinks=False, code_theme="ansi_dark")
    # Rich's own parser drops whatever looks like an HTML tag, and joins lines that were meant to be apart.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).disable("entity")
    rendered.parsed = parser.parse(printable(text))
    for block in rendered.parsed:
        for token in block.children or ():
            if token.type == "softbreak":
                token.type = "hardbreak"
    return rendered


def _line(text: str, width: int, style: str = "") -> Text:
    line = Text(printable(" ".join(text[: width * 8].split())), style)
    line.truncate(max(width, 8), overflow="ellipsis")
    return line


def _todo(todo: object) -> Text:
    fields = todo if isinstance(todo, dict) else {"text": todo}
    mark, style = _TODO.get(str(fields.get("status")), ("☐", ""))
    return Text(printable(f"{mark} {fields.get('text')}"), style)


def _covers(preview: str, text: str) -> bool:
    shown = {line[1:] for line in preview.splitlines()}
    return shown.issuperset(text.splitlines())


def _diff(preview: str) -> Text:
    lines = printable(preview).rstrip("\n").split("\n")
    leads = _DIFF if any(line.startswith(("@@ ", "+")) for line in lines) else {}  # A list is no diff.
    styles = (next((style for lead, style in leads.items() if line.startswith(lead)), "") for line in lines)
    return Text("\n").join([Text(), *map(Text, lines, styles), Text()])
