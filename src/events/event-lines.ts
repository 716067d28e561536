// Reading an events file.
import { closeSync, openSync, readSync } from "node:fs";
import { wrapError } from "../support/errors.ts";
import { parseLine } from "./envelope.ts";
import type { AnyEvent } from "./schema.ts";
import { SinkError } from "./sink.ts";

const CHUNK_BYTES = 2 ** 20;
const NEWLINE = 10;

export function readAt(fd: number, position: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  return buffer.subarray(0, readSync(fd, buffer, 0, length, position));
}

export function notAnEvent(path: string, at: number, code: SinkError["code"] = "corrupt_data"): SinkError {
  const fault = code === "corrupt_data" ? "is not an intact event" : "is an event of a newer version";
  return new SinkError(code, `the line at byte ${at} of ${path} ${fault}; move the file away, or name another`);
}

/** Each whole line from `start` on. Returns the position after the last, where at most a torn one follows. */
export function* eventLines(fd: number, path: string, start: number): Generator<[AnyEvent, string], number> {
  for (let position = start; ; ) {
    const chunk = readAt(fd, position, CHUNK_BYTES);
    let from = 0;
    for (let to = chunk.indexOf(NEWLINE); to >= 0; from = to + 1, to = chunk.indexOf(NEWLINE, from)) {
      // Trimming forgives what an editor adds: a byte order mark, carriage returns, blank lines.
      const line = chunk.toString("utf8", from, to).trim();
      if (line === "") continue;
      const event = parseLine(line);
      if (typeof event === "string") throw notAnEvent(path, position + from, event);
      yield [event, line];
    }
    if (chunk.length < CHUNK_BYTES) return position + from;
    if (from === 0) throw notAnEvent(path, position);
    position += from;
  }
}

/** The events in a file, each checked. A last line that is still being written, or was torn, is left out. */
export function* readEvents(path: string): Generator<AnyEvent> {
  let fd: number | undefined;
  try {
    fd = openSync(path, "r");
    for (const [event] of eventLines(fd, path, 0)) yield event;
  } catch (error) {
    throw wrapError(error, "unavailable", `cannot read ${path}`);
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
