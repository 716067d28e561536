import { Emitter } from "../../src/events/emitter.ts";
import { readEvents } from "../../src/events/event-lines.ts";
import { JsonlSink } from "../../src/events/jsonl-sink.ts";
import { sandbox } from "../support/sandbox.ts";

export const CONTEXT = { correlationId: "c", actor: { kind: "worker", id: "w" } };
export const EVENTS = ["--events", "events.jsonl"];

/** Checks each line's schema and ID on the way. */
export const eventsIn = (box) => [...readEvents(box.path("events.jsonl"))];
export const kindsIn = (box) => eventsIn(box).map(({ kind, type }) => kind ?? type);

/** Emits one event, as a process that has never seen the file would. */
export async function append(box, subject = "t", options = {}) {
  const emitter = new Emitter({ sinks: [new JsonlSink(box.path("events.jsonl"), options)] });
  const { events, delivery } = await emitter.emit(CONTEXT, { kind: "task.validated", subject });
  return { event: events[0], report: delivery[0].sinks[0] };
}

/** A goal whose one check passes once the file `done` exists. */
export async function goalBox(flags = [], files = {}) {
  const box = sandbox(files);
  const goal = ["--id", "ship", "--intent", "Private intent", "--acceptance", "built=Private text"];
  await box.ok(["goal", "init", ...goal, "--check", "built=test -e done", ...flags]);
  return box;
}

export function advance(phase, more = []) {
  const evidence = ["--evidence-type", "file", "--evidence-ref", "Private ref", "--evidence-result", "Private result"];
  return ["goal", "advance", "--revision", "latest", "--phase", phase, "--summary", "Private", ...evidence, ...more];
}
