"""The word counter of the tutorials, on Python SDK 1."""

from mcp.server.fastmcp import FastMCP

server = FastMCP("tutorial-word-count")


@server.tool()
def word_count(text: str) -> int:
    """Count the words in a text."""
    # in a tool
    return len(text.split())


# at start-up
server.run()
