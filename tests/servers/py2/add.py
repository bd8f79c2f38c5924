"""The adder of the tutorials, on Python SDK 2."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("tutorial-add")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    # in a tool
    return a + b


# at start-up
server.run()
