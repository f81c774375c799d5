"""The tools of an MCP server, as a toolset."""

from __future__ import annotations

import asyncio
import json
import logging
import math
import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from searoom import Media, Result, RunError, Tool, ToolError, Toolset, UsageError, tool
from searoom.core.errors import require
from searoom.core.values import Args, as_text, canonical, digest, shorten
from searoom.files.text import within
from searoom.harness import mcp_file
from searoom.harness.mcp_connection import Connection, Lost, Refused

log = logging.getLogger("searoom")
FRESH = 60.0
"""How long a list of tools is trusted, in seconds, since not every server says when it changes."""
_SHOWN = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")


@dataclass(eq=False)
class MCP(Toolset):
    """The tools of an MCP server, each called `NAME__TOOL`. It needs the "mcp" extra.

    The server starts on first use. What it says of its own tools is not believed: each is an untrusted write
    unless you say otherwise.

    Args:
        name: What its tools' names start with.
        command: The program that starts a server on stdio. It inherits only `PATH` and the like.
        args: The command's arguments.
        env: The command's environment variables.
        cwd: The folder that the command starts in.
        url: The address of a server on streamable HTTP, in place of a command.
        headers: The headers of each request to that address.
        only: Names or globs of the server's tools to use.
        reads: Names or globs of the tools that change nothing.
        trusted: Whether its results hold no text that outsiders wrote.
        timeout: How long to wait for the server to start, and for each answer, in seconds.
    """

    name: str
    _: KW_ONLY
    command: str = ""
    args: Sequence[str] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | os.PathLike[str] | None = None
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    only: Sequence[str] = ("*",)
    reads: Sequence[str] = ()
    trusted: bool = False
    timeout: float = 60

    def __post_init__(self) -> None:
        place = f'The MCP server "{self.name}"'
        if not self.name.strip() or bool(self.command) == bool(self.url):
            raise UsageError(f"{place} needs a name, and either a command or a url.")
        if self.url and not self.url.lower().startswith(("http://", "https://")):
            raise UsageError(f"{place} has a url that does not start with http:// or https://.")
        if any(isinstance(each, str) for each in (self.args, self.only, self.reads)):
            raise UsageError(f'{place}: args, only and reads are lists, such as ["a", "b"].')
        if not 0 < self.timeout < math.inf:
            raise UsageError(f"{place} needs a timeout in seconds, such as 60.")
        if not all(f"{key}{value}".isascii() and value.isprintable() for key, value in self.headers.items()):
            raise UsageError(f"{place} has a header with a line break, or a character that is not ASCII.")
        self._connections: dict[asyncio.AbstractEventLoop, Connection] = {}
        self._made: dict[str, Tool | None] = {}
        self._tools: list[Tool] | None = None
        self._listed = 0.0

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> list[MCP]:
        """The servers in an `mcpServers` JSON file, with `${VARIABLE}` filled in from the environment.

        Args:
            path: The file.
        """
        servers = mcp_file.read(Path(path).expanduser())
        with within(str(path)):
            return [cls(name, **settings) for name, settings in servers.items()]

    @property
    def _connection(self) -> Connection:
        """One for each event loop, since blocking callers in several threads each have their own."""
        if (loop := asyncio.get_running_loop()) not in self._connections:
            require("mcp", "mcp")
            self._connections = {key: each for key, each in self._connections.items() if not key.is_closed()}
            self._connections[loop] = Connection(self)
        return self._connections[loop]

    async def tools(self) -> Sequence[Tool]:
        connection = self._connection
        if self._tools is None or connection.changed or time.monotonic() - self._listed > FRESH:
            try:
                listed = await connection.list_tools()
            except (Lost, Refused) as error:
                if self._tools is None:
                    raise RunError(str(error)) from None
                # The run may not need it again. A call to it will say what is wrong.
                log.warning("%s", error)
            else:
                wanted = {each.name: each for each in listed if _among(each.name, self.only)}
                self._tools = [made for each in wanted.values() if (made := self._tool(each))]
            self._listed = time.monotonic()
        return self._tools or []

    async def close(self) -> None:
        if connection := self._connections.get(asyncio.get_running_loop()):
            await connection.close()
            self._tools = None

    def _tool(self, listed: Any) -> Tool | None:
        name, is_read = listed.name, _among(listed.name, self.reads)

        async def call(**args: Any) -> Result:
            try:
                return _result(await self._connection.call(name, args, repeatable=is_read))
            except Refused as error:
                raise ToolError(str(error)) from None

        key = canonical([name, listed.description, listed.input_schema])
        if key not in self._made:
            try:
                self._made[key] = tool(
                    call,
                    name=_public_name(self.name, name),
                    description=shorten(listed.description or "", 4000),
                    schema=listed.input_schema,
                    effect="read" if is_read else "write",
                    untrusted=not self.trusted,
                )
            except UsageError as error:
                log.warning('A tool of the MCP server "%s" is left out. %s', self.name, error)
                self._made[key] = None
        return self._made[key]


def _among(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _public_name(server: str, name: str) -> str:
    """A name that every provider takes, and that no other tool gets."""
    whole = f"{server}__{name}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", whole)
    clear = plain == whole and len(plain) <= 64 and "__" not in f"{server}_"
    return plain if clear else f"{plain[:57]}_{digest([server, name], 6)}"


def _result(reply: Any) -> Result:
    texts, media = [], []
    for block in reply.content:
        part = getattr(block, "resource", block)
        data = getattr(part, "data", None) or getattr(part, "blob", None)
        if hasattr(part, "text"):
            texts.append(part.text)
        elif data and part.mime_type in _SHOWN:
            media.append(Media(part.mime_type, data))
        elif data:
            texts.append(f"[{part.mime_type} content, which cannot be shown]")
        else:
            texts.append(f"[Resource: {getattr(part, 'uri', 'empty')}]")
    text, structured = "\n".join(texts), reply.structured_content
    if reply.is_error:
        # Not a `ToolError`, which says that nothing happened: servers report any exception in this way.
        return Result(text or as_text(structured or "The server reported an error."), "error")
    return Result(_value(text, structured, bool(media)), media=tuple(media))


def _value(text: str, structured: Args | None, has_media: bool) -> Any:
    """Structured content, unless it only wraps the text, or repeats an image in base64."""
    if structured is None or (has_media and len(json.dumps(structured)) > 1000):
        return text
    if isinstance(structured, dict) and len(structured) == 1:
        [(key, inner)] = structured.items()
        if key == "result" or (key == "content" and (inner == text or has_media)):
            return inner if key == "result" else text
    return structured
