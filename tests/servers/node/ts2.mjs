// A minimal server on TypeScript SDK 2. Usage: node ts2.mjs [connect | http PORT]
// `connect` is the older way to serve stdio, which speaks the legacy era only.
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

function build() {
  const server = new McpServer({ name: "ts2", version: "1.0.0" });
  server.registerTool("echo", { description: "Repeat a text.", inputSchema: z.object({ text: z.string() }) }, async ({ text }) => {
    // in a tool
    return { content: [{ type: "text", text }] };
  });
  server.registerTool(
    "add",
    { description: "Add two numbers.", inputSchema: z.object({ a: z.int(), b: z.int() }), outputSchema: z.object({ sum: z.number() }) },
    async ({ a, b }) => ({ content: [{ type: "text", text: JSON.stringify({ sum: a + b }) }], structuredContent: { sum: a + b } }),
  );
  server.registerResource("about", "demo://about", { description: "What this is." }, async (uri) => ({
    contents: [{ uri: uri.href, text: "A minimal server." }],
  }));
  server.registerPrompt("greet", { description: "Greet someone.", argsSchema: z.object({ name: z.string() }) }, ({ name }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${name}.` } }],
  }));
  return server;
}

// at start-up
const [transport, port] = process.argv.slice(2);
if (transport === "http") {
  const { createServer } = await import("node:http");
  const { localhostHostValidation, localhostOriginValidation, toNodeHandler } = await import("@modelcontextprotocol/node");
  const guards = [localhostHostValidation(), localhostOriginValidation()];
  const handle = toNodeHandler(createMcpHandler(build));
  createServer((request, response) => {
    if (guards.every((allows) => allows(request, response))) handle(request, response);
  }).listen(Number(port), "127.0.0.1");
} else if (transport === "connect") {
  await build().connect(new StdioServerTransport());
} else {
  serveStdio(build);
}
