// A Task holds its time a slice at a time, so that many can share a budget, and a crash leaves little to be charged.

import type { Hold } from "../governance/gateway/hold.ts";
import type { Amounts } from "../governance/limits/caps.ts";
import type { Child } from "../process/run.ts";
import { sleep, stopwatch } from "../support/time.ts";

const SLICE = { share: 1 / 20, leastSeconds: 2, mostSeconds: 30 };
/** Between tries for a slice when nothing is free. */
const RETRY_MS = 100;

/** The whole seconds to hold next, up to `most`. */
export function sliceOf({ seconds: free = Infinity }: Amounts, most: number): number {
  const slice = Math.min(Math.max(Math.floor(free * SLICE.share), SLICE.leastSeconds), SLICE.mostSeconds);
  return Math.min(slice, free, most);
}

/**
 * Renews a hold's time while a child runs. Where time is `capped`, the child stands still whenever a renewal is late,
 * so a slow store or a frozen runtime neither ends it nor lets it run unpaid.
 */
export class PaidTime {
  /** The budget ran out before the timeout. */
  ranOut = false;
  readonly #ended = new AbortController();
  #renewals: Promise<void> | undefined;

  constructor(
    private readonly hold: Pick<Hold, "charges" | "resize">,
    private readonly terms: { timeoutMs: number; capped: boolean },
  ) {}

  start(child: Child): void {
    if (this.#paid > 0) this.#renewals = this.#renew(child);
  }

  /** Resolves once the hold will change no more. */
  async end(): Promise<void> {
    this.#ended.abort();
    await this.#renewals;
  }

  get #paid(): number {
    return this.hold.charges.seconds ?? 0;
  }

  async #renew(child: Child): Promise<void> {
    const { timeoutMs, capped } = this.terms;
    const { signal } = this.#ended;
    const most = Math.ceil(timeoutMs / 1000);
    const elapsedMs = stopwatch();
    let [granted, untilMs] = [0, 0];
    for (let refused = false; ; ) {
      if (this.#paid > granted) {
        untilMs = Math.max(untilMs, elapsedMs()) + (this.#paid - granted) * 1000;
        granted = this.#paid;
        if (capped) child.freezeIn(untilMs - elapsedMs());
      }
      if (granted >= most || signal.aborted) return;
      const leftMs = untilMs - elapsedMs();
      this.ranOut = refused && leftMs <= 0;
      if (this.ranOut) return child.timeOut();

      await sleep(Math.max(leftMs / 2, RETRY_MS), signal).catch(() => {});
      if (signal.aborted) return;
      const renewal = this.hold.resize((free) => ({ seconds: granted + sliceOf(free, most - granted) }));
      refused = (await Promise.allSettled([renewal]))[0].status === "fulfilled" && this.#paid <= granted;
    }
  }
}
