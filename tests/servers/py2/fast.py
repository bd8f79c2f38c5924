"""A minimal server on fastmcp. Usage: python fast.py [http PORT | sse PORT]"""

import sys

import fastmcp

# Otherwise it asks the package index for a newer release at every start.
fastmcp.settings.check_for_updates = "off"

server = fastmcp.FastMCP("fast")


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
        server.run(transport, host="127.0.0.1", port=int(port))
    case _:
        server.run()
