// Runs a command under `--events` or the OpenTelemetry variables. Loaded only then.
import type { Emitter } from "../events/emitter.ts";
import { openScope, tracesFromEnvironment } from "../events/observe.ts";
import { withScope } from "../events/scope.ts";
import { personReads, personWatches, printError } from "./output.ts";

const warned = new Set<string>();

/** Observing never fails the command, so the first failure of each kind is told as a warning. */
async function warn(code: string, message: string): Promise<undefined> {
  if (warned.has(code)) return;
  warned.add(code);
  const style = personReads() && personWatches() ? await import("./style.ts") : undefined;
  const text = style && `${style.yellow("warning")} ${style.plain(message)} ${style.dim(`[${code}]`)}`;
  await printError(`${text ?? JSON.stringify({ warning: code, message })}\n`);
}

async function emitterTo(path: string): Promise<Emitter> {
  const [{ Emitter }, { JsonlSink }] = [await import("../events/emitter.ts"), await import("../events/jsonl-sink.ts")];
  return new Emitter({ sinks: [new JsonlSink(path)], onSinkError: ({ message }) => warn("events_lost", message) });
}

export async function observeCommand<T>(eventsPath: string | undefined, run: () => Promise<T>): Promise<T> {
  const emitter = eventsPath && eventsPath !== "none" ? await emitterTo(eventsPath) : undefined;
  const traces = await tracesFromEnvironment((message) => warn("spans_lost", message));
  try {
    return await withScope(await openScope({ emitter, traces }), run);
  } finally {
    await traces?.flush();
  }
}
