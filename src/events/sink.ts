import { RuntimeError } from "../support/errors.ts";
import { isLifecycle, lineOf } from "./envelope.ts";
import type { AnyEvent, LifecycleEvent } from "./schema.ts";
import { GOAL_KEY } from "./vocabulary.ts";

export type SinkErrorCode =
  "unavailable" | "backpressure" | "closed" | "partial_write" | "corrupt_data" | "unsupported_version" | "failure";

/** Anything else that a sink throws is reported as `failure`. */
export class SinkError extends RuntimeError {
  constructor(
    override readonly code: SinkErrorCode,
    message: string,
    readonly retryable = false,
  ) {
    super(code, message);
  }
}

/** The events that a sink had already. */
export interface Written {
  duplicates: AnyEvent[];
}

export interface Sink {
  readonly name: string;
  /** Takes all of the events, which are already redacted, or throws. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a sink that has no duplicates to report returns nothing.
  write(events: readonly AnyEvent[]): Written | void | Promise<Written | void>;
  /** For a sink that outlives a process or is shared by several: keeps the others out until disposed. */
  hold?(): Promise<HeldSink>;
}

export interface HeldSink extends Pick<Sink, "write">, Disposable {
  /** Where a stream stands. See `marksOf`. */
  mark(stream: string): number | undefined;
  /** Tasks that started in a process which has died since, and have no terminal event. */
  abandoned(): LifecycleEvent[];
}

export const STREAM = {
  sequence: ({ kind, id }: LifecycleEvent["subject"]): string => `${kind} ${id}`,
  goalRevision: (key: unknown): string => `goal-revision ${key}`,
  runAttempt: (runId: string): string => `run-attempt ${runId}`,
  runSequence: (runId: string): string => `run-sequence ${runId}`,
};

/** What a later writer must know of an event in order to carry on from it. */
export function marksOf(event: AnyEvent): [stream: string, position: number][] {
  if (!isLifecycle(event)) {
    return [
      [STREAM.runAttempt(event.runId), event.attempt],
      [STREAM.runSequence(event.runId), event.sequence],
    ];
  }
  const { subject, sequence, attributes } = event;
  const marks: [string, number][] = [[STREAM.sequence(subject), sequence]];
  const key = attributes.find(({ name }) => name === GOAL_KEY);
  return key && subject.revision ? [...marks, [STREAM.goalRevision(key.value), subject.revision]] : marks;
}

/** Keeps events in memory, and refuses more than `capacity` until they are taken. */
export class MemorySink implements Sink {
  readonly #lines = new Set<string>();

  constructor(
    readonly name = "memory",
    private readonly capacity = 10_000,
  ) {}

  write(events: readonly AnyEvent[]): Written {
    const duplicates = events.filter((event) => this.#lines.has(lineOf(event)));
    if (this.#lines.size + events.length - duplicates.length > this.capacity) {
      throw new SinkError("backpressure", `the sink "${this.name}" is full at ${this.capacity} events`, true);
    }
    for (const event of events) this.#lines.add(lineOf(event));
    return { duplicates };
  }

  /** Copies, in the order written. */
  events(): AnyEvent[] {
    return [...this.#lines].map((line) => JSON.parse(line));
  }

  /** The events, which the sink then forgets. */
  take(): AnyEvent[] {
    const events = this.events();
    this.#lines.clear();
    return events;
  }
}
