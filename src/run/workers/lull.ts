import type { EventType, StoredEvent } from "../events.ts";

const CALLS = new Set<EventType>([
  "model.started",
  "model.tool.started",
  "webhook.attempt.started",
  "code.execution.started",
]);

/** Finds the moments at which an attempt can stop for free: it is about to make a call, and has none in flight. */
export class Lull {
  /** The steps that have a call in flight. */
  readonly #calling = new Set<string | undefined>();

  /** Takes each checkpoint's events in turn. The calls that they announce are not made until it is committed. */
  follows(events: StoredEvent[]): boolean {
    const announced = events.filter(({ type }) => CALLS.has(type));
    for (const { type, stepKey } of events) {
      if (CALLS.has(type) || type === "step.completed" || type === "step.failed") this.#calling.delete(stepKey);
    }
    const quiet = this.#calling.size === 0;
    for (const { stepKey } of announced) this.#calling.add(stepKey);
    return quiet && announced.length > 0;
  }
}
