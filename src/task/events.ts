// A Task as events and a span. Loaded only when someone observes.
import type { Draft } from "../events/emitter.ts";
import type { Failure } from "../events/schema.ts";
import type { Scope } from "../events/scope.ts";
import { type SpanEnd, traced } from "../events/traces.ts";
import { Denial } from "../governance/denial.ts";
import type { TaskResult } from "./run.ts";

type Ending = Pick<Draft, "kind" | "payload">;

const MAX_SUBJECT_LENGTH = 128;

const FAILURES = {
  invalid: { code: "validation_failed", class: "validation", retryable: false },
  failed: { code: "execution_failed", class: "execution", retryable: false },
  timedOut: { code: "timeout", class: "timeout", retryable: true },
  cancelled: { code: "cancelled", class: "cancellation", retryable: false },
} as const satisfies Record<string, Failure>;

const BLOCKED = { kind: "task.blocked", payload: { blocking: { code: "authority_required" } } } as const;

function subjectOf(id: string): string {
  return id.slice(0, MAX_SUBJECT_LENGTH);
}

function endingOf(result: TaskResult & { stoppedBy?: unknown }): Ending {
  const { accepted, exit_code, timed_out, truncated, cancelled, stoppedBy } = result;
  const payload = { accepted, exit_code, timed_out, truncated };
  if (accepted) return { kind: "task.completed", payload };
  if (stoppedBy instanceof Denial) return { ...BLOCKED, payload: { ...payload, ...BLOCKED.payload } };
  if (cancelled) return { kind: "task.cancelled", payload: { ...payload, error: FAILURES.cancelled } };
  return { kind: "task.failed", payload: { ...payload, error: timed_out ? FAILURES.timedOut : FAILURES.failed } };
}

function endingAfter(error: unknown, otherwise: Failure): Ending {
  if (error instanceof Denial) return BLOCKED;
  const interrupted = error instanceof Error && error.name === "AbortError";
  return interrupted
    ? { kind: "task.cancelled", payload: { error: FAILURES.cancelled } }
    : { kind: "task.failed", payload: { error: otherwise } };
}

function spanEndOf(result: TaskResult): SpanEnd {
  const { kind, payload } = endingOf(result);
  return {
    attributes: { "agent_runtime.task.accepted": result.accepted, "process.exit.code": result.exit_code },
    error: kind === "task.blocked" ? "blocked" : payload?.error?.code,
  };
}

export function validated(id: string): Draft {
  return { kind: "task.validated", subject: subjectOf(id) };
}

/** The only event of a Task that was found invalid, or was not admitted. */
export function refused(id: string, error: unknown): Draft {
  return { subject: subjectOf(id), ...endingAfter(error, FAILURES.invalid) };
}

export async function reportTask<T extends TaskResult>(scope: Scope, id: string, run: () => Promise<T>): Promise<T> {
  const subject = subjectOf(id);
  const { events } = await scope.emit(validated(id), { kind: "task.started", subject, follows: true });
  const end = (ending: Ending): Promise<unknown> =>
    scope.emit({ subject, causationId: events.at(-1)?.event_id, ...ending });
  const start = { name: "agent_runtime.task", attributes: { "agent_runtime.task.id": id } } as const;
  try {
    const result = await traced({ ...scope, task: id }, start, run, spanEndOf);
    await end(endingOf(result));
    return result;
  } catch (error) {
    await end(endingAfter(error, FAILURES.failed));
    throw error;
  }
}
