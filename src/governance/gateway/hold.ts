import type { Store } from "../../store/store.ts";
import type { AgentKey } from "../agent/head.ts";
import { deathMarkerOf } from "../ledger/abandoned.ts";
import type { Effect, Held, Receipt } from "../ledger/effect.ts";
import { settleOwn, type Verdict } from "../ledger/settlement.ts";
import type { Amounts } from "../limits/amounts.ts";

/** An admitted effect: dispatch it once, then say what became of it. */
export class Hold {
  readonly effectId: string;
  /** What was reserved, on each budget that the agent has. */
  readonly charges: Amounts;

  constructor(
    private readonly store: Store,
    private readonly key: AgentKey,
    private readonly effect: Effect<Held>,
  ) {
    this.effectId = effect.admitted.effectId;
    this.charges = effect.admitted.quote;
  }

  /** For a process that dies with its holder, so that it is charged only until then. */
  get deathMarker(): string | undefined {
    return deathMarkerOf(this.store, this.effect.admitted);
  }

  /** It happened. A budget missing from `cost` is charged its quote; a cost above the quote suspends the agent. */
  settle(cost?: Amounts, proof?: string): Promise<Receipt> {
    return this.#record({ state: "succeeded", cost, proof });
  }

  /** It may have happened, so the hold stays until the owner reconciles it. `cost` is whatever part is known. */
  indeterminate(reason: string, cost?: Amounts): Promise<Receipt> {
    return this.#record({ state: "indeterminate", reason, cost });
  }

  /** It did not happen and never can, so it costs nothing. */
  notApplied(proof: string): Promise<Receipt> {
    return this.#record({ state: "not_applied", proof });
  }

  #record(verdict: Verdict): Promise<Receipt> {
    return settleOwn(this.store, this.key, this.effect, verdict);
  }
}
