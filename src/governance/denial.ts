import { RuntimeError } from "../support/errors.ts";

/** Why work pauses instead of failing: it can go on once a person has acted. */
export type Pause = "budget" | "suspended" | "unknown_effect";

/** The gateway's refusal. Nothing was charged and nothing was dispatched. */
export class Denial extends RuntimeError {
  constructor(
    code: string,
    message: string,
    readonly pause?: Pause,
  ) {
    super(code, message, { resumable: pause !== undefined });
  }
}

export function conflict(message: string): RuntimeError {
  return new RuntimeError("conflict", message);
}

export function forbidden(message: string): RuntimeError {
  return new RuntimeError("forbidden", message);
}
