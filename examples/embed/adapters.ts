// An application's own model and tools. It works as a --runtime-module too.
import type { Adapters, ModelAdapter, ToolAdapter } from "agent-runtime";

const STOCK: Record<string, number> = { bolts: 120, nuts: 4 };

const tools: ToolAdapter = {
  async listTools() {
    const inputSchema = { type: "object", properties: { part: { type: "string" } }, required: ["part"] };
    return [{ name: "stock", description: "How many of a part there are", inputSchema, readOnly: true }];
  },
  async executeTool({ input }) {
    const { part } = input as { part: string };
    return Object.hasOwn(STOCK, part)
      ? { output: STOCK[part] }
      : { error: { code: "unknown_part", message: `there are no ${part}` } };
  },
};

/** Stands in for a real model: it looks up the last word of the prompt, then reports what the tool said. */
const models: ModelAdapter = {
  async generate({ messages }) {
    const last = messages.at(-1)?.content[0];
    if (last?.type === "tool-result") {
      const text = last.result.error?.message ?? `${last.result.output} in stock`;
      return { content: [{ type: "text", text }], finishReason: "stop" };
    }
    const part = last?.type === "text" ? last.text.split(" ").at(-1) : "";
    return {
      content: [{ type: "tool-call", call: { id: "1", name: "stock", input: { part } } }],
      finishReason: "tool-calls",
    };
  },
};

export default { models, tools } satisfies Adapters;
