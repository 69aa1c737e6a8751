"""An MCP server on the official SDK. Usage: mcp_server.py stdio|http|sse"""

import asyncio
import os
import socket
import sys
from collections import defaultdict
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve, Sample
from mcp_types import CreateMessageResult, SamplingMessage, TextContent
from pydantic import BaseModel

server = MCPServer("shop", log_level="ERROR")
baskets = defaultdict(list)
# So many calls of `add` wait for each other, and so are sure to overlap.
together = asyncio.Barrier(int(os.environ.get("TOGETHER", "1")))


def note(event):
    with open(os.environ.get("SERVER_LOG", "server.log"), "a") as log:
        print(event, file=log)


class Name(BaseModel):
    name: str


def ask_name():
    return Elicit("Who is there?", Name)


def ask_model():
    question = SamplingMessage(role="user", content=TextContent(type="text", text="A word?"))
    return Sample([question], max_tokens=5)


@server.tool()
async def add(a: int, b: int, ctx: Context) -> int:
    note(f"add {a}")
    await together.wait()
    for step in (1, 2):
        await ctx.report_progress(step, 2, f"adding {a}")
        await asyncio.sleep(0.1)
    return a + b


@server.tool()
def greet(who: Annotated[Name, Resolve(ask_name)]) -> str:
    note(f"greet {who.name}")
    return f"hello {who.name}"


@server.tool()
def quote(said: Annotated[CreateMessageResult, Resolve(ask_model)]) -> str:
    note(f"quote {said.content.text}")
    return f"it said {said.content.text}"


@server.tool()
async def restock(ctx: Context) -> str:
    if ctx.protocol_version < "2026":
        await ctx.session.send_tool_list_changed()
    else:
        await ctx.notify_tools_changed()
    return "restocked"


def basket_of(ctx):
    request = ctx.request_context.request
    return baskets[request.headers.get("mcp-session-id") or request.url.query]


@server.tool()
def put(item: str, ctx: Context) -> None:
    basket_of(ctx).append(item)


@server.tool()
def look(ctx: Context) -> str:
    return ",".join(basket_of(ctx))


note("started")
if sys.argv[1] == "stdio":
    server.run()
else:
    host = os.environ.get("SERVER_HOST", "127.0.0.1")
    app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app(host=host)
    bound = socket.create_server((host, 0))
    print(f"http://{host}:{bound.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([bound])
