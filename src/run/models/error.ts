import { RuntimeError } from "../../support/errors.ts";

interface Failure {
  cause?: unknown;
  /** The same request may succeed if it is sent again. */
  retryable?: boolean;
  retryAfterMs?: number;
}

export class ModelError extends RuntimeError {
  readonly retryable: boolean;
  readonly retryAfterMs: number | undefined;

  constructor(message: string, { cause, retryable = false, retryAfterMs }: Failure = {}) {
    super("model_failed", message, { cause });
    this.retryable = retryable;
    this.retryAfterMs = retryAfterMs;
  }
}
