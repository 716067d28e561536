import { RuntimeError } from "../../support/errors.ts";

interface Failure {
  cause?: unknown;
  /** The same request may succeed if it is sent again. */
  retryable?: boolean;
  retryAfterMs?: number;
  /** The provider refused the request or never received it, so it cost nothing. */
  rejected?: boolean;
}

export class ModelError extends RuntimeError {
  readonly retryable: boolean;
  readonly retryAfterMs: number | undefined;
  readonly rejected: boolean;

  constructor(message: string, { cause, retryable = false, retryAfterMs, rejected = false }: Failure = {}) {
    super("model_failed", message, { cause });
    this.retryable = retryable;
    this.retryAfterMs = retryAfterMs;
    this.rejected = rejected;
  }
}
