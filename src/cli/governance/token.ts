import { issueToken, listTokens, revokeTokens, type TokenRecord } from "../../governance/tokens.ts";
import { refuseInsideTask } from "../../process/inside-task.ts";
import { defineCommand, type Group } from "../command.ts";
import { show } from "../output.ts";
import { placeFlags } from "./flags.ts";
import { existingHost, openHost } from "./host.ts";

function showTokens(tokens: TokenRecord[], label: string): Promise<void> {
  const rows = tokens.map(({ tokenId, principal }) => [tokenId, principal, label]);
  return show(tokens, async () => (await import("../style.ts")).table(rows) || "No tokens.");
}

const issue = defineCommand({
  description: "Make a token for a principal; it is shown only once",
  example: "governance token issue on-call",
  args: { principal: { type: "positional", required: true, description: "Who the token acts as" }, ...placeFlags },
  async run(args) {
    refuseInsideTask("governance token");
    await using host = await openHost(args);
    const issued = await issueToken(host, args.principal);
    const usage = `With this in AGENT_RUNTIME_TOKEN, commands act as ${issued.principal}. It is not shown again.`;
    await show(issued, async () => `${issued.token}\n${usage}`);
  },
});

const revoke = defineCommand({
  description: "Revoke a token, or all those of a principal",
  example: "governance token revoke on-call",
  args: { which: { type: "positional", required: true, description: "A token's ID, or a principal" }, ...placeFlags },
  async run(args) {
    refuseInsideTask("governance token");
    await using host = await openHost(args);
    await showTokens(await revokeTokens(host, args.which), "revoked");
  },
});

const list = defineCommand({
  description: "List the tokens that are valid",
  example: "governance token list",
  args: placeFlags,
  async run(args) {
    await using host = await existingHost(args);
    await showTokens(host ? await listTokens(host) : [], "");
  },
});

export default {
  description: "Let other principals act, by token",
  example: "governance token issue on-call",
  commands: {
    issue: async () => ({ default: issue }),
    revoke: async () => ({ default: revoke }),
    list: async () => ({ default: list }),
  },
} satisfies Group;
