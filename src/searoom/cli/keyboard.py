"""Reads a chat's messages from a terminal, with history, completion and a status line."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.styles import Style

from searoom.cli.chat import COMMANDS, Chat
from searoom.cli.output import printable
from searoom.core.store import preview

HISTORY = 200


class _Commands(Completer):
    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor
        for name, meaning in COMMANDS.items():
            if typed and name.startswith(typed):
                yield Completion(name, -len(typed), display_meta=meaning)


async def typed_lines(chat: Chat) -> AsyncIterator[str]:
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    session: PromptSession[str] = PromptSession(
        history=InMemoryHistory(await _earlier_messages(chat)),
        auto_suggest=AutoSuggestFromHistory(),
        completer=_Commands(),
        key_bindings=keys,
        reserve_space_for_menu=4,
        bottom_toolbar=lambda: printable(f"{chat.status} · /help"),
        style=Style.from_dict({"bottom-toolbar": "noreverse ansibrightblack"}),
    )
    while True:
        print()
        try:
            yield await session.prompt_async([("bold ansicyan", "answer › " if chat.question else "› ")])
        except KeyboardInterrupt:
            if not session.default_buffer.text:
                chat.view.note("Ctrl-D leaves.")
        except EOFError:
            return


async def _earlier_messages(chat: Chat) -> list[str]:
    """History comes from the journal, so what was redacted or erased there is in no file of its own."""
    runs = await chat.runtime.runs(agent=chat.agent.name, user=chat.user.id, limit=HISTORY)
    whole = [
        info.message
        if preview(info.message + " ") != info.message
        else (await chat.runtime.get(info.id)).message
        for info in reversed(runs)
        if "~" not in info.id
    ]
    return list(dict.fromkeys(whole[::-1]))[::-1]
