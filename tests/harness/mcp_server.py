"""A server built with the official SDK: on stdio, or with the number of a listening socket, on HTTP."""

import os
import sys

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ListToolsResult, ToolAnnotations
from pydantic import BaseModel
from starlette.responses import Response


class Paged(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        tools, start = await self.list_tools(), int((params and params.cursor) or 0)
        more = str(start + 2) if start + 2 < len(tools) else None
        return ListToolsResult(tools=tools[start : start + 2], next_cursor=more)


class Sum(BaseModel):
    total: int
    exact: bool = True


server = Paged("test", log_level="ERROR")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def pid() -> int:
    return os.getpid()


@server.tool()
def add(a: int, b: int) -> Sum:
    return Sum(total=a + b)


@server.tool()
def picture() -> Image:
    return Image(data=b"png", format="png")


@server.tool()
def refuse() -> str:
    raise ToolError("Not today.")


@server.tool()
def pay_and_die(ledger: str) -> str:
    with open(ledger, "a") as file:
        file.write("paid\n")
    print("out of memory", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool()
async def hang() -> str:
    print("waiting for a lock", file=sys.stderr, flush=True)
    await anyio.sleep_forever()


@server.tool()
async def grow(ctx: Context) -> str:
    server.add_tool(lambda: "new", name="grown")
    await ctx.notify_tools_changed()
    return "ok"


async def guarded(scope, receive, send):
    allowed = scope["type"] != "http" or (b"authorization", b"Bearer open-sesame") in scope["headers"]
    await (app if allowed else Response(status_code=401))(scope, receive, send)


if __name__ == "__main__":
    if sys.argv[1].isdigit():
        app = server.streamable_http_app()
        uvicorn.run(guarded, fd=int(sys.argv[1]), log_level="critical")
    else:
        server.run()
