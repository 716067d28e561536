import { CLIENT_NAMES } from "../../goal/clients/names.ts";
import { type Agent, commandAgent, manifestAgent } from "../../goal/drive/agent.ts";
import { driveGoal } from "../../goal/drive/drive.ts";
import { DEFAULT_MAX_STALLS, DEFAULT_MAX_TURNS } from "../../goal/drive/limits.ts";
import { adoptOrphans } from "../../process/orphans.ts";
import { openStore } from "../../store/open.ts";
import { usageError } from "../../support/errors.ts";
import { readTaskManifest } from "../../task/manifest.ts";
import { type Args, defineCommand, EXIT, type Flags } from "../command.ts";
import { governedFlags } from "../governance/flags.ts";
import { hostOf } from "../governance/host.ts";
import { personWatches, show } from "../output.ts";
import { interruption, refuseToPause } from "../signals.ts";
import { envNames, positiveInteger, timeout } from "../values.ts";
import { goalFlags } from "./flags.ts";
import { logProgress } from "./progress.ts";

const agentFlags = {
  client: {
    type: "enum",
    options: [...CLIENT_NAMES],
    description: "Run this client as the agent; arguments after -- are added to its own",
  },
  manifest: {
    type: "string",
    valueHint: "file",
    description: "A Task manifest to run as the agent, in place of a command",
  },
  env: { type: "string", multiple: true, valueHint: "name", description: "A variable to pass to the agent" },
  "turn-timeout": {
    type: "string",
    valueHint: "duration",
    description: "How long a turn may take, if not the manifest's timeout or 30m",
  },
} as const satisfies Flags;

async function agentOf({
  rest: command,
  client,
  manifest,
  env,
  "turn-timeout": limit,
}: Args<typeof agentFlags>): Promise<Agent> {
  if ((client !== undefined || command.length > 0) === (manifest !== undefined)) {
    throw usageError("name the agent with one of --client, --manifest and -- COMMAND");
  }
  const options = { env: envNames(env), timeoutMs: limit === undefined ? undefined : timeout("turn-timeout", limit) };
  if (client) return (await import("../../goal/clients/agent.ts")).clientAgent(client, command, options);
  return manifest === undefined
    ? commandAgent(command, options)
    : manifestAgent(await readTaskManifest(manifest), options);
}

export default defineCommand({
  description: "Run an agent, turn after turn, until the goal is proven or there is a reason to pause",
  example: "goal drive --agent coder --client claude --max-turns 10",
  args: {
    "max-turns": {
      type: "string",
      default: `${DEFAULT_MAX_TURNS}`,
      valueHint: "n",
      description: "Turns over the goal's whole life",
    },
    "max-stalls": {
      type: "string",
      default: `${DEFAULT_MAX_STALLS}`,
      valueHint: "n",
      description: "Turns in a row that may change nothing",
    },
    ...agentFlags,
    "accept-changes": {
      type: "boolean",
      description: "Accept checks and pins that have changed since the first drive",
    },
    "trust-claims": { type: "boolean", description: "Drive a goal that has no check" },
    ...governedFlags,
    ...goalFlags,
  },
  rest: "COMMAND…",
  async run(args) {
    const maxTurns = positiveInteger("max-turns", args["max-turns"]);
    const maxStalls = positiveInteger("max-stalls", args["max-stalls"]);
    const agent = await agentOf(args);
    const governor =
      args.agent === undefined ? undefined : { agentId: args.agent, host: await hostOf(args.agent, args) };
    if (governor) refuseToPause();
    const live = personWatches() ? new (await import("./live.ts")).LiveDrive(maxTurns) : undefined;
    adoptOrphans();
    const result = await driveGoal(governor?.host.store ?? (await openStore(args.store)), {
      journal: args.journal,
      agent,
      governor,
      maxTurns,
      maxStalls,
      acceptChanges: args["accept-changes"],
      trustClaims: args["trust-claims"],
      signal: interruption(),
      onEvent: live ? (event) => live.take(event) : logProgress,
    }).finally(() => live?.close());
    await show(result, async () => (await import("./view.ts")).driveView(result));
    return result.status === "completed" ? EXIT.ok : EXIT.paused;
  },
});
