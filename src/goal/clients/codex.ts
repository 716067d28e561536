import { readFileSync } from "node:fs";
import type { Client } from "./client.ts";
import { kindOf } from "./listener.ts";
import { resetIn } from "./reset.ts";

/** What the release named in the docs uses when nothing chooses a model. */
const DEFAULT_MODEL = "gpt-6.3-astra";

interface Event {
  type: string;
  item?: {
    type: string;
    text?: string;
    command?: string;
    status?: string;
    tool?: string;
    changes?: { path: string }[];
  };
  usage?: {
    input_tokens: number;
    cached_input_tokens: number;
    cache_write_input_tokens?: number;
    output_tokens: number;
  };
  message?: string;
  error?: { message: string };
}

/** Its events do not name the model, which an estimate of their cost needs. */
function modelOf(extra: string[], { HOME, CODEX_HOME = `${HOME}/.codex` }: Record<string, string>): string {
  const chosen = /(?:^|\n)(?:-m\n|--model[=\n]|model=)"?([^"\n]+)/.exec(extra.join("\n"))?.[1];
  try {
    const { model } = Bun.TOML.parse(readFileSync(`${CODEX_HOME}/config.toml`, "utf8")) as { model?: string };
    return chosen ?? model ?? DEFAULT_MODEL;
  } catch {
    return chosen ?? DEFAULT_MODEL;
  }
}

export const codex: Client<Event> = {
  title: "Codex",
  command: ({ extra }) => [
    "codex",
    "exec",
    "--json",
    "--sandbox",
    "workspace-write",
    "--skip-git-repo-check",
    ...extra,
  ],
  env: ["CODEX_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL", "CODEX_HOME"],
  remedies: {
    install: "npm install -g @openai/codex",
    login: 'Run "codex login", or set CODEX_API_KEY',
    permit: "Allow what it needs in ~/.codex/config.toml, or make another folder writable with: -- --add-dir FOLDER",
  },

  reader(turn, { extra, env }) {
    return ({ type, item, usage, message, error }) => {
      if (type === "item.started" && item?.command) turn.called("shell", item);
      if (type === "item.completed" && item) {
        if (item.type === "agent_message") turn.said(item.text);
        if (item.type === "mcp_tool_call") turn.called(item.tool, {});
        if (item.status === "declined") turn.denied("shell", item);
        for (const change of item.changes ?? []) turn.called("edit", change);
      }
      if (type === "error") turn.note(`${message}`);
      if (type === "turn.failed" && error) {
        turn.failed({ kind: kindOf(error.message), message: error.message, resetsAt: resetIn(error.message) });
      }
      // Its counts are for the whole thread: each replaces the last, and a resumed thread's say nothing of this turn.
      if (!usage || extra.includes("resume") || extra.includes("fork")) return;
      turn.used("thread", {
        model: modelOf(extra, env),
        inputTokens: usage.input_tokens,
        cachedInputTokens: usage.cached_input_tokens,
        cacheWriteTokens: usage.cache_write_input_tokens,
        outputTokens: usage.output_tokens,
      });
    };
  },
};
