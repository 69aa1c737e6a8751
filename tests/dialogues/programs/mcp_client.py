"""An MCP client on the official SDK, which prints all that it sees.

Usage: mcp_client.py http|sse|fallback|stdio|joined legacy|auto NUMBERS [COMMAND...]
With BASKETS, such as `milk tea,rice`, it fills each in a session of its own, all at once.
"""

import asyncio
import os
import sys
from contextlib import AsyncExitStack, suppress
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.shared.exceptions import MCPError
from mcp_types import CreateMessageResult, ElicitResult, TextContent

import cassette

transport, mode, numbers, *command = sys.argv[1:]
changed = asyncio.Event()


def server():
    if transport == "stdio":
        return StdioServerParameters(command=command[0], args=command[1:])
    if transport == "joined":
        return StdioServerParameters(**cassette.stdio_server(*command))
    base = os.environ.get("SHOP_URL") or os.environ["CASSETTE_URL"] + "/~shop"
    if transport == "fallback":
        probe = b'{"jsonrpc": "2.0", "id": 0, "method": "initialize"}'
        with suppress(HTTPError):
            urlopen(Request(f"{base}/sse", probe, {"content-type": "application/json"}))
    return f"{base}/mcp" if transport == "http" else sse_client(f"{base}/sse")


async def on_elicitation(context, params):
    await asyncio.sleep(0.1)
    print("asked:", params.message)
    return ElicitResult(action="accept", content={"name": os.environ.get("WHO", "Ada")})


async def on_sampling(context, params):
    print("sampled:", params.messages[0].content.text)
    return CreateMessageResult(
        role="assistant", model="m", content=TextContent(type="text", text="yes")
    )


async def on_message(message):
    if getattr(message, "method", "") == "notifications/tools/list_changed":
        changed.set()


async def call(client, tool, **arguments):
    seen = []

    async def on_progress(done, total, message):
        seen.append(message)

    try:
        result = await client.call_tool(tool, arguments, progress_callback=on_progress)
    except MCPError as error:
        return f"{tool} failed: {error}"
    return f"{tool}: {seen} {result.content[0].text}"


async def main():
    callbacks = {"elicitation_callback": on_elicitation, "sampling_callback": on_sampling}
    async with AsyncExitStack() as stack:
        client = Client(server(), mode=mode, message_handler=on_message, **callbacks)
        await stack.enter_async_context(client)
        print(client.protocol_version, len((await client.list_tools()).tools))
        if mode != "legacy":
            changes = await stack.enter_async_context(client.listen(tools_list_changed=True))
        sums = [call(client, "add", a=int(a), b=1) for a in numbers.split(",")]
        print(*sorted(await asyncio.gather(*sums)), sep="\n")
        print(await call(client, "greet"))
        print(await call(client, "quote"))
        print("changed too soon:", changed.is_set())
        print(await call(client, "restock"))
        await (changed.wait() if mode == "legacy" else anext(changes))
        print("changed")
        for a in os.environ.get("THEN_ADD", "").split():
            print(await call(client, "add", a=int(a), b=1))


async def fill(baskets):
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(Client(server(), mode=mode)) for _ in baskets]
        for client, basket in zip(clients, baskets, strict=True):
            for item in basket.split(","):
                await client.call_tool("put", {"item": item})
        for client in clients:
            print((await client.call_tool("look", {})).content[0].text)


baskets = os.environ.get("BASKETS", "").split()
asyncio.run(asyncio.wait_for(fill(baskets) if baskets else main(), 40))
