import type { Outcome } from "../adapters.ts";
import type { ModelAdapter } from "../models/adapter.ts";
import type { Effect } from "./effect.ts";

/** What stands between a run and the outside. */
export interface Gate {
  models: ModelAdapter | undefined;
  /** Calls `dispatch` once, if the effect is admitted, with its ID in the ledger if it has one. */
  pass(effect: Effect, dispatch: (effectId?: string) => Promise<Outcome>): Promise<Outcome>;
  /** Throws if the run has lost its authority. Asked before each step, and before the output is given out. */
  confirm?(): Promise<void>;
}

export function openGate(models: ModelAdapter | undefined): Gate {
  return { models, pass: (_, dispatch) => dispatch() };
}
