import type { Command } from "../../process/group.ts";
import { programOutput } from "../../process/program.ts";
import type { ConnectionCredentialProvider } from "../adapters.ts";

const TIMEOUT_MS = 60_000;

/** Credentials from a program that prints an access token. It is told when the server has refused the last one. */
export function commandCredentials(command: Command): ConnectionCredentialProvider {
  let refused = false;
  return {
    async getCredential({ connection, profile, signal }) {
      const env = {
        ...command.env,
        AGENT_RUNTIME_CONNECTION: connection,
        ...(profile && { AGENT_RUNTIME_PROFILE: profile }),
        ...(refused && { AGENT_RUNTIME_REFRESH: "1" }),
      };
      const token =
        `${await programOutput(command.argv, { ...command, env, signal, timeoutMs: TIMEOUT_MS, code: "invalid_config" })}`.trim();
      if (!/^[!-~]+$/.test(token)) throw new Error("auth.command must print an access token and nothing else");
      refused = false;
      return { headers: { authorization: `Bearer ${token}` } };
    },
    async invalidateCredential() {
      refused = true;
    },
  };
}
