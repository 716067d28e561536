import type { Outcome } from "../adapters.ts";
import type { ModelAdapter } from "../models/adapter.ts";
import type { Pause } from "../store/run-store.ts";
import type { Effect } from "./effect.ts";

/** What stands between a run and the outside. */
export interface Gate {
  models: ModelAdapter | undefined;
  /** Calls `dispatch` once, if the effect is admitted. */
  pass(effect: Effect, dispatch: () => Promise<Outcome>): Promise<Outcome>;
  pauseReason(code: string): Pause["reason"];
}

export function openGate(models: ModelAdapter | undefined): Gate {
  return { models, pass: (_, dispatch) => dispatch(), pauseReason: () => "host" };
}
