// SDK 1 leaves routing and sessions to its user; this is the least of both.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

const sessions = new Map();

async function streamable(build, request, response) {
  const id = request.headers["mcp-session-id"];
  let transport = sessions.get(id);
  if (id === undefined) {
    transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (opened) => sessions.set(opened, transport),
      onsessionclosed: (closed) => sessions.delete(closed),
    });
    await build().connect(transport);
  }
  await (transport ? transport.handleRequest(request, response) : response.writeHead(404).end());
}

async function sse(build, request, response) {
  const [path, query] = request.url.split("?");
  if (request.method === "GET" && path === "/sse") {
    const transport = new SSEServerTransport("/messages", response);
    sessions.set(transport.sessionId, transport);
    response.on("close", () => sessions.delete(transport.sessionId));
    return build().connect(transport);
  }
  const transport = sessions.get(new URLSearchParams(query).get("sessionId"));
  await (transport ? transport.handlePostMessage(request, response) : response.writeHead(404).end());
}

export function listen(build, transport, port) {
  const handle = transport === "sse" ? sse : streamable;
  createServer((request, response) => {
    const { origin } = request.headers;
    if (origin && origin !== `http://127.0.0.1:${port}`) return response.writeHead(403).end();
    handle(build, request, response).catch(console.error);
  }).listen(port, "127.0.0.1");
}
