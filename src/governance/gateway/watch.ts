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
  readonly #polling: Disposable;

  constructor(
    private readonly binding: Binding,
    private readonly options: WatchOptions = {},
  ) {
    this.signal = options.signal ? AbortSignal.any([options.signal, this.#fenced.signal]) : this.#fenced.signal;
    this.#polling = abortOnDenial(() => requireCurrent(binding), this.#fenced);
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
    this.#polling[Symbol.dispose]();
  }
}

/** Repeats `check` until it is disposed of, or aborts `fenced` with the denial that `check` throws. */
export function abortOnDenial(check: () => Promise<void>, fenced: AbortController): Disposable {
  let failures = 0;
  let disposed = false;
  const timer = setTimeout(async () => {
    try {
      await check();
      failures = 0;
    } catch (error) {
      if (!disposed && (error instanceof Denial || ++failures === MAX_FAILED_POLLS)) return fenced.abort(error);
    }
    if (!disposed) timer.refresh();
  }, POLL_MS);
  return {
    [Symbol.dispose]() {
      disposed = true;
      clearTimeout(timer);
    },
  };
}
