import { wrapError } from "../support/errors.ts";

// What `node:tty` calls, without the cost of loading that module on every run.
const { isTTY } = (process as unknown as { binding(name: "tty_wrap"): { isTTY(fd: number): boolean } }).binding(
  "tty_wrap",
);

/** A pipe takes this many characters all at once or not at all. */
const ATOMIC_LENGTH = process.platform === "linux" ? 1365 : 170;

let jsonWanted = false;
let stderrQueue: Promise<unknown> = Promise.resolve();

export function preferJson(): void {
  jsonWanted = true;
}

/** Whether the result goes to a person rather than a program. */
export function personReads(): boolean {
  return !jsonWanted && isTTY(1);
}

/** Whether progress on stderr has an audience. */
export function personWatches(): boolean {
  return !jsonWanted && isTTY(2);
}

/** Whether a person is at standard input. */
export function personTypes(): boolean {
  return isTTY(0);
}

// `process.stdout` is slow to load and loses what a slow reader has not yet taken at exit.
export async function print(content: string | Uint8Array): Promise<void> {
  await stderrQueue;
  try {
    // Bun repeats bytes when a non-blocking pipe takes only part of a write, unless it is given a Blob.
    await Bun.write(Bun.stdout, content.length > ATOMIC_LENGTH ? new Blob([content]) : content);
  } catch (error) {
    throw wrapError(error, "output_io", "cannot write to standard output");
  }
}

/** Writes to stderr in call order. Progress that cannot be shown does not fail the work. */
export function printError(content: string | Uint8Array): Promise<unknown> {
  // A Blob is written from another thread, so that a reader who has stopped holds up no timeout and no signal.
  const write = (): Promise<number> => Bun.write(Bun.stderr, new Blob([content]));
  if (content.length > 0) stderrQueue = stderrQueue.then(write).catch(() => {});
  return stderrQueue;
}

/** Prints a result: one line of JSON for a program, or `view`, which should import what it needs, for a person. */
export async function show(result: unknown, view: () => Promise<string>): Promise<void> {
  await print(`${personReads() ? await view() : JSON.stringify(result)}\n`);
}
