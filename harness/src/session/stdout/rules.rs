//! The rules about the bytes of a server's output.

use crate::registry::rule;

rule!(pub(crate) STRAY = "stdio/stray-output", Error, ["stdio/stdout-only-messages"],
    what: "The server wrote something other than a message to stdout: a banner, a `print`, a log line.",
    why: "stdout carries the protocol. A stray line makes some clients disconnect, and text without a newline \
          destroys the next message in all of them. Text that arrives only at exit is a warning: it sat in a \
          buffer, and reaches the client once the buffer fills or is switched off.",
    fix: "log to stderr instead");

rule!(pub(super) BLANK = "stdio/blank-line", Warning, ["stdio/stdout-only-messages"],
    what: "The server wrote an empty line to stdout.",
    why: "It is not a message, and clients that parse every line report an error for it.",
    fix: "end each message with exactly one newline, and look for an empty print");

rule!(pub(super) BOM = "stdio/byte-order-mark", Error, ["stdio/stdout-only-messages"],
    what: "A line on stdout starts with a UTF-8 byte order mark.",
    why: "JSON parsers refuse it, so the message is lost and the client times out.",
    fix: "write plain UTF-8: `utf-8`, not `utf-8-sig`; in .NET, `new UTF8Encoding(false)`");

rule!(pub(super) MULTILINE = "stdio/multiline-message", Error, ["stdio/one-message-per-line"],
    what: "A message spans several lines.",
    why: "Clients read one message per line, so they see only fragments.",
    fix: "serialise with a JSON library and without indentation");

rule!(pub(super) CONTENT_LENGTH = "stdio/content-length-framing", Error, ["stdio/one-message-per-line"],
    what: "The server frames messages with Content-Length headers, as the Language Server Protocol does.",
    why: "MCP clients send and expect one message per line, so the first request is never answered.",
    fix: "read and write one JSON message per line, with no headers");

rule!(pub(super) UNTERMINATED = "stdio/missing-newline", Error, ["stdio/one-message-per-line"],
    what: "A message is not followed by a newline.",
    why: "Clients wait for the end of the line, and time out.",
    fix: "write \"\\n\" after every message");

rule!(pub(super) UNFLUSHED = "stdio/unflushed-output", Error, [],
    what: "An answer stays in the server's output buffer until more is written or stdin closes.",
    why: "Output to a pipe is buffered in blocks, so the server works in a terminal and hangs in a client.",
    fix: "flush stdout after every message");

rule!(pub(super) INVALID_UTF8 = "json/invalid-utf8", Error, ["message/utf8"],
    what: "A message is not valid UTF-8.",
    why: "Strict clients drop the connection, and the others garble the text.",
    fix: "encode output as UTF-8 whatever the locale, and never cut text inside a character");

rule!(pub(super) NON_FINITE = "json/non-finite-number", Error, [],
    what: "A message holds a bare NaN or Infinity.",
    why: "That is not JSON, so the client cannot parse the message and times out.",
    fix: "check numbers before returning them; in Python, json.dumps(..., allow_nan=False) raises instead");

rule!(pub(super) MALFORMED = "json/malformed", Error, [],
    what: "A message is not valid JSON.",
    why: "The client cannot parse it, and times out.",
    fix: "build messages with a JSON library, and write each in one piece, under a lock if threads share stdout");

rule!(pub(super) TOO_BIG = "json/beyond-limits", Error, [],
    what: "A message is longer than 32 MiB, is nested 128 levels deep, or has over two million values.",
    why: "The TypeScript SDK drops the connection at 10 MiB, and the Rust and Python ones refuse such nesting. \
          Nesting and the number of values give a warning, since some clients cope.",
    fix: "return less: page the data, or link to a resource");
