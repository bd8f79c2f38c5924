"""A minimal server on Python SDK 1. Usage: python py1.py [http PORT | sse PORT]"""

import sys

from mcp.server.fastmcp import FastMCP

server = FastMCP("py1")


@server.tool()
def echo(text: str) -> str:
    """Repeat a text."""
    # in a tool
    return text


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.resource("demo://about")
def about() -> str:
    """What this is."""
    return "A minimal server."


@server.prompt()
def greet(name: str) -> str:
    """Greet someone."""
    return f"Greet {name}."


# at start-up
match sys.argv[1:]:
    case [transport, port]:
        server.settings.port = int(port)
        server.run("sse" if transport == "sse" else "streamable-http")
    case _:
        server.run()
