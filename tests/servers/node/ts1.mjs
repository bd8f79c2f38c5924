// A minimal server on TypeScript SDK 1. Usage: node ts1.mjs [http PORT | sse PORT]
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

function build() {
  const server = new McpServer({ name: "ts1", version: "1.0.0" });
  server.registerTool("echo", { description: "Repeat a text.", inputSchema: { text: z.string() } }, async ({ text }) => {
    // in a tool
    return { content: [{ type: "text", text }] };
  });
  server.registerTool(
    "add",
    { description: "Add two numbers.", inputSchema: { a: z.number().int(), b: z.number().int() }, outputSchema: { sum: z.number() } },
    async ({ a, b }) => ({ content: [{ type: "text", text: JSON.stringify({ sum: a + b }) }], structuredContent: { sum: a + b } }),
  );
  server.registerResource("about", "demo://about", { description: "What this is." }, async (uri) => ({
    contents: [{ uri: uri.href, text: "A minimal server." }],
  }));
  server.registerPrompt("greet", { description: "Greet someone.", argsSchema: { name: z.string() } }, ({ name }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${name}.` } }],
  }));
  return server;
}

// at start-up
const [transport, port] = process.argv.slice(2);
if (transport) {
  const { listen } = await import("./ts1-http.mjs");
  listen(build, transport, Number(port));
} else {
  await build().connect(new StdioServerTransport());
}
