"""The official Python client, of either major version, using the server in its arguments."""

import asyncio
import sys

import mcp
from mcp.client.stdio import stdio_client


async def use(client):
    await client.list_tools()
    await client.call_tool("echo", {"text": "héllo"})
    await client.call_tool("add", {"a": 1, "b": 2})
    await client.call_tool("add", {"a": "one"})
    await client.read_resource("demo://about")
    await client.get_prompt("greet", {"name": "you"})


async def main():
    transport = stdio_client(mcp.StdioServerParameters(command=sys.argv[1], args=sys.argv[2:]))
    if hasattr(mcp, "Client"):
        async with mcp.Client(transport) as client:
            await use(client)
    else:
        async with transport as streams, mcp.ClientSession(*streams) as session:
            await session.initialize()
            await use(session)


asyncio.run(main())
