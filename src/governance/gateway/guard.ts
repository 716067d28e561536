// The whole gateway around one of a host's own effects.
import { Denial } from "../denial.ts";
import type { Receipt } from "../ledger/effect.ts";
import type { Amounts } from "../limits/amounts.ts";
import { type Charge, exactCharges } from "./budgets.ts";
import type { Action, Grant } from "./grant.ts";
import { DEFAULT_TIMEOUT_MS, redeem } from "./reserve.ts";

export interface Quote {
  /** The same on every retry of one logical effect. */
  effectId: string;
  /** The worst case: exactly one for each of the agent's budgets. */
  charges: Charge[];
}

export interface Dispatched {
  ok: boolean;
  /** The true cost, where it is known. */
  cost?: Amounts;
}

export interface Handler<Result extends Dispatched> {
  quote(action: Action): Quote | Promise<Quote>;
  /** The host's own authority over the action. It is asked before quoting and again after. */
  authorized?(action: Action): boolean | Promise<boolean>;
  dispatch(action: Action, context: { idempotencyKey: string; signal: AbortSignal }): Promise<Result>;
  timeoutMs?: number;
}

/** An exception, a timeout or `ok: false` gives an indeterminate receipt: none proves that nothing happened. */
export async function guard<Result extends Dispatched>(
  grant: Grant,
  action: Action,
  handler: Handler<Result>,
): Promise<{ receipt: Receipt; result?: Result; error?: unknown }> {
  const { timeoutMs = DEFAULT_TIMEOUT_MS } = handler;
  const requireAuthority = async (): Promise<void> => {
    if (handler.authorized && !(await handler.authorized(action))) {
      throw new Denial("base_action_authority_stale", "the host no longer authorizes this action");
    }
    grant.requireFor(action);
  };
  await requireAuthority();
  const { effectId, charges } = await handler.quote(action);
  await requireAuthority();
  const granted = structuredClone(action);
  const hold = await redeem(grant, { effectId, charges: exactCharges(grant.binding.caps, charges), timeoutMs });

  const signal = AbortSignal.timeout(timeoutMs);
  const timeout = Promise.withResolvers<never>();
  signal.onabort = () => timeout.reject(signal.reason);
  let result: Result;
  try {
    result = await Promise.race([handler.dispatch(granted, { idempotencyKey: effectId, signal }), timeout.promise]);
  } catch (error) {
    // The message may quote a secret, so the ledger gets only its kind.
    return { error, receipt: await hold.indeterminate(signal.aborted ? "it timed out" : "its handler threw") };
  } finally {
    signal.onabort = null;
  }
  return { result, receipt: await (result.ok ? hold.settle(result.cost) : hold.indeterminate("it reported failure")) };
}
