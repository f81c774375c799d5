"""Each agent as an MCP server, at /mcp/AGENT. It keeps no sessions: a thread is an argument."""

from __future__ import annotations

import re
from importlib import import_module
from typing import Any

from fastapi import APIRouter, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.types import Receive, Scope, Send

from searoom import Act, SearoomError
from searoom.core.offload import in_thread
from searoom.events import Decided, Delta
from searoom.server.conversation import Standing, say, standing
from searoom.server.driver import follow
from searoom.server.errors import Refusal, problem
from searoom.server.shapes import Body, Id, Name, Words
from searoom.server.visit import Visit, visit


class Ask(Body):
    message: Words
    thread: Name | None = None
    """From an earlier result, to go on with that conversation or to answer its question."""
    idempotency_key: Id | None = None
    """A call with the key of an earlier one returns that run, and starts no other."""


class Check(Body):
    run_id: Id


class _Endpoint:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = await visit(Request(scope))
        agent = caller.agent(scope["path_params"]["agent"])
        # The library takes over a second to import, which start-up and other requests are spared.
        managers = await in_thread(lambda: import_module("mcp.server.streamable_http_manager"))
        from mcp.server.lowlevel import Server

        tools = _Tools(caller, agent.name)
        manager = managers.StreamableHTTPSessionManager(
            Server(agent.name, version=agent.version, on_list_tools=tools.list, on_call_tool=tools.call),
            stateless=True,
            max_request_body_size=caller.service.door.max_body,
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)


class _Tools:
    def __init__(self, caller: Visit, agent: str) -> None:
        self.caller, self.agent = caller, agent
        self.ask = "ask_" + re.sub(r"[^A-Za-z0-9_-]", "_", agent)[:50]

    async def list(self, context: Any, params: Any) -> Any:
        from mcp.types import ListToolsResult, Tool, ToolAnnotations

        ask = Tool(
            name=self.ask,
            description=f'Message the agent "{self.agent}". If the status is "waiting", it has a question,'
            " which you answer in the same thread, or it needs a person's decision, which you cannot give.",
            input_schema=Ask.model_json_schema(),
            output_schema=Standing.model_json_schema(),
        )
        check = Tool(
            name="get_run",
            description="See how a run that was waiting stands now, and get its answer if it has one.",
            input_schema=Check.model_json_schema(),
            output_schema=Standing.model_json_schema(),
            annotations=ToolAnnotations(read_only_hint=True),
        )
        return ListToolsResult(tools=[ask, check])

    async def call(self, context: Any, params: Any) -> Any:
        from mcp.types import CallToolResult, TextContent

        try:
            ended = await self._call(params.name, params.arguments or {}, context.session.report_progress)
        except (SearoomError, RequestValidationError) as error:
            return CallToolResult(content=[TextContent(text=problem(error).error.message)], is_error=True)
        # Some clients show a model only the text, and it needs these to go on.
        handle = f"status: {ended.status}, thread: {ended.thread}, run_id: {ended.run_id}"
        return CallToolResult(
            content=[TextContent(text=ended.text), TextContent(text=handle)],
            structured_content=ended.model_dump(mode="json"),
            is_error=ended.status in ("failed", "cancelled"),
        )

    async def _call(self, name: str, arguments: dict[str, Any], report: Any) -> Standing:
        caller = self.caller
        if name not in (self.ask, "get_run"):
            raise Refusal(404, f'There is no tool "{name}". Use {self.ask} or get_run.')
        try:
            asked = (Ask if name == self.ask else Check).model_validate(arguments)
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None
        if isinstance(asked, Ask):
            run_id, items = await say(caller, self.agent, asked.message, asked.thread, asked.idempotency_key)
        else:
            run_id = asked.run_id
            items = follow(caller.runtime, run_id, (await caller.state(run_id)).seq)
        count = 0
        async for item in items:
            match item:
                case Delta(text) if text:
                    pass
                case Decided(Act(calls)) if calls and item.run_id == run_id:
                    text = f"Calling {', '.join(call.tool for call in calls)}\n"
                case _:
                    continue
            count += 1
            await report(count, None, text)
        return await standing(caller, run_id)


router = APIRouter()
router.add_route("/mcp/{agent:path}", _Endpoint(), methods=["POST"], include_in_schema=False)  # type: ignore[arg-type]
