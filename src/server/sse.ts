import type { RunEvent } from "../run/events.ts";
import { errorBody, HEADERS } from "./exchange.ts";
import type { Call } from "./route.ts";

const HEARTBEAT_MS = 5000;
const BATCH_LENGTH = 2 ** 16;

/**
 * A run's events as server-sent events, at the pace of the reader. The stream closes with an `end` event, or an `error`
 * one, so that a reader can tell both from a connection that was cut.
 */
export function eventStream(
  open: (signal: AbortSignal) => AsyncIterable<RunEvent>,
  { reauthenticate }: Pick<Call, "reauthenticate">,
): Response {
  const stop = new AbortController();
  let wanted = Promise.withResolvers<void>();
  let gone = false;

  async function pump(controller: ReadableStreamDefaultController<string>): Promise<void> {
    let batch = "";
    const send = (text = ""): void => {
      if (!gone && batch + text) controller.enqueue(batch + text);
      batch = "";
    };
    const heartbeat = setInterval(() => {
      send(":\n\n");
      reauthenticate().catch((error) => stop.abort(error));
    }, HEARTBEAT_MS);
    send(":\n\n");
    try {
      for await (const event of open(stop.signal)) {
        if (!batch) setImmediate(send);
        batch += `id: ${event.attempt}:${event.sequence}\ndata: ${JSON.stringify(event)}\n\n`;
        if (batch.length < BATCH_LENGTH) continue;
        // A long history must neither fill memory nor keep other requests waiting.
        wanted = Promise.withResolvers();
        await new Promise(setImmediate);
        if (!gone && (controller.desiredSize ?? 0) <= 0) await wanted.promise;
      }
      send("event: end\ndata: {}\n\n");
    } catch (error) {
      send(`event: error\ndata: ${JSON.stringify(errorBody(error))}\n\n`);
    } finally {
      clearInterval(heartbeat);
      if (!gone) controller.close();
    }
  }

  const body = new ReadableStream<string>({
    start: (controller) => void pump(controller),
    pull: () => wanted.resolve(),
    cancel() {
      gone = true;
      stop.abort();
      wanted.resolve();
    },
  });
  return new Response(body, {
    headers: { ...HEADERS, "content-type": "text/event-stream", "x-accel-buffering": "no" },
  });
}
