import type { Environment } from "../process/lookup.ts";
import type { Store } from "../store/store.ts";
import { identifier } from "./identifier.ts";
import { loadPlatform, type Platform } from "./limits/platform.ts";
import { type Principal, systemUser } from "./principal.ts";

/** What a host attests about the way it runs work. Activation needs every flag. */
export interface Profile {
  adapter: string;
  preActionCheckpoint: boolean;
  cooperativeAbort: boolean;
  gatewayOnlyEffects: boolean;
  idempotentEffects: boolean;
}

/** Everything that governance acts through. */
export interface Host {
  store: Store;
  principal: Principal;
  platform: Platform;
  profile: Profile;
}

const RUNTIME_PROFILE: Profile = {
  adapter: "agent-runtime",
  preActionCheckpoint: true,
  cooperativeAbort: true,
  gatewayOnlyEffects: true,
  idempotentEffects: true,
};

/** This machine's host, acting as the holder of `AGENT_RUNTIME_TOKEN` or else as the operating-system user. */
export async function localHost(
  store: Store,
  tenant?: string,
  env: Environment = process.env,
  platform?: Platform,
): Promise<Host> {
  const wanted = tenant ?? (env.AGENT_RUNTIME_TENANT || undefined);
  const principal = env.AGENT_RUNTIME_TOKEN
    ? await (await import("./tokens.ts")).authenticate(store, env.AGENT_RUNTIME_TOKEN, wanted)
    : { tenantId: identifier("the tenant", wanted ?? "default"), id: systemUser() };
  return { store, principal, platform: platform ?? (await loadPlatform(env)), profile: RUNTIME_PROFILE };
}
