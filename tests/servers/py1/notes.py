"""The notes server of the tutorials, on Python SDK 1."""

from mcp.server.fastmcp import FastMCP

server = FastMCP("tutorial-notes")
notes: dict[str, str] = {}


@server.tool()
def save_note(title: str, body: str) -> str:
    """Save a note under a title."""
    # in a tool
    notes[title] = body
    return f"Saved: {title}"


@server.tool()
def list_notes() -> str:
    """List the titles of the saved notes."""
    return "\n".join(sorted(notes)) or "No notes yet."


@server.resource("notes://help")
def help_page() -> str:
    """How to use this server."""
    return "Call save_note, then list_notes."


# at start-up
server.run()
