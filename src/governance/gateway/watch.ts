import { sleep } from "../../support/clock.ts";
import { Denial } from "../denial.ts";
import { type Binding, requireCurrent } from "./binding.ts";

const POLL_MS = 100;
/** A store that cannot be read cannot deliver a suspension either, so work does not go on for long without it. */
const MAX_FAILED_POLLS = 50;

export type Checkpoint = "pre_step" | "pre_action" | "post_output";

export interface WatchOptions {
  signal?: AbortSignal;
  /** The caller's own check, made at each checkpoint before governance's. */
  hook?(checkpoint: Checkpoint): void | Promise<void>;
}

/** Follows a binding for as long as its work runs. */
export class Watch implements Disposable {
  /** Aborts with the caller's signal, or with the `Denial` as its reason once the binding is no longer current. */
  readonly signal: AbortSignal;
  readonly #fenced = new AbortController();
  readonly #disposed = new AbortController();

  constructor(
    private readonly binding: Binding,
    private readonly options: WatchOptions = {},
  ) {
    this.signal = options.signal ? AbortSignal.any([options.signal, this.#fenced.signal]) : this.#fenced.signal;
    this.#poll().catch((error) => this.#disposed.signal.aborted || this.#fenced.abort(error));
  }

  /** Throws, and aborts the signal, if the binding is no longer current. */
  async checkpoint(checkpoint: Checkpoint): Promise<void> {
    await this.options.hook?.(checkpoint);
    this.#fenced.signal.throwIfAborted();
    await requireCurrent(this.binding).catch((error) => {
      if (error instanceof Denial) this.#fenced.abort(error);
      throw error;
    });
  }

  [Symbol.dispose](): void {
    this.#disposed.abort(null);
  }

  async #poll(): Promise<void> {
    for (let failures = 0; ; ) {
      await sleep(POLL_MS, this.#disposed.signal);
      try {
        await requireCurrent(this.binding);
        failures = 0;
      } catch (error) {
        if (error instanceof Denial || ++failures === MAX_FAILED_POLLS) throw error;
      }
    }
  }
}
