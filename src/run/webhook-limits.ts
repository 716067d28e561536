import type { Host } from "./adapters.ts";

export interface WebhookAllowance {
  /** The origins that a manifest may send webhooks to. By default, none. */
  allowWebhook?: string[];
  /** The variables that their headers may read. By default, none. */
  env?: string[];
}

/** Whoever submits a manifest is trusted with neither the keys nor the network of the machine that executes it. */
export function webhookLimits(
  executor: "server" | "worker",
  { allowWebhook = [], env = [] }: WebhookAllowance,
): Pick<Host, "refuseDestination" | "refuseVariable"> {
  return {
    refuseDestination: (to) => (allowWebhook.includes(to) ? undefined : `the ${executor} needs --allow-webhook ${to}`),
    refuseVariable: (name) => (env.includes(name) ? undefined : `the ${executor} needs --env ${name}`),
  };
}
