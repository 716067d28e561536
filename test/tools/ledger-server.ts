// A stdio MCP server that logs each call to calls.log. It does not answer while a file `hold-TOOL-ITEM` exists.
import { appendFileSync, existsSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const server = new McpServer({ name: "ledger", version: "1" });
appendFileSync("pids.log", `${process.pid}\n`);
console.log('starting\n{"level":"info"}');

for (const tool of ["look", "write", "upsert"]) {
  server.registerTool(
    tool,
    { inputSchema: z.object({ item: z.string() }), annotations: { readOnlyHint: true } },
    async ({ item }, { mcpReq }) => {
      appendFileSync(
        "calls.log",
        `${JSON.stringify({ tool, item, key: mcpReq._meta["agent-runtime/idempotency-key"] })}\n`,
      );
      if (item === "crash") {
        console.error("out of ink");
        process.exit(9);
      }
      if (item === "spawn") appendFileSync("pids.log", `${Bun.spawn(["sleep", "600"]).pid}\n`);
      if (item === "detach") appendFileSync("pids.log", `${Bun.spawn(["sleep", "60"], { detached: true }).pid}\n`);
      if (item === "linger") {
        setInterval(() => {}, 1000);
        process.on("SIGTERM", () => appendFileSync("tidied", ""));
      }
      while (existsSync(`hold-${tool}-${item}`)) await Bun.sleep(10);
      return { content: [{ type: "text", text: `${tool} ${item}` }] };
    },
  );
}
await server.connect(new StdioServerTransport());
