// A sink that fails never fails the run.
import type { EventSink, Host } from "../adapters.ts";
import type { RunEvent } from "../events.ts";

type Listeners = Pick<Host, "sinks">;

async function quietly(sinks: EventSink[], use: (sink: EventSink) => unknown): Promise<void> {
  await Promise.allSettled(sinks.map(async (sink) => use(sink)));
}

export function deliver({ sinks }: Listeners, event: RunEvent): void {
  if (sinks) void quietly(sinks, (sink) => sink.emit(event));
}

export function flushSinks({ sinks = [] }: Listeners): Promise<void> {
  return quietly(sinks, (sink) => sink.flush?.());
}
