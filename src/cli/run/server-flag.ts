import type { Command } from "../command.ts";
import type { RemoteCommand } from "./remote.ts";

const server = {
  type: "string",
  valueHint: "url",
  description: "Ask an agent-runtime serve instead of the store, with the token in AGENT_RUNTIME_TOKEN",
} as const;

/** Gives a command `--server`, with which its namesake in `remote.ts` runs in its place. */
export function orOnServer(name: RemoteCommand, load: () => Promise<{ default: Command }>): typeof load {
  return async () => {
    const local = (await load()).default;
    const run: Command["run"] = async (args) => {
      if (args.server === undefined) return (await local.run(args)) ?? undefined;
      return (await import("./remote.ts")).runRemotely(name, args);
    };
    return { default: { ...local, args: { ...local.args, server }, run } };
  };
}
