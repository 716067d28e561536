import { wrapError } from "../support/errors.ts";

// What `node:tty` calls, without the cost of loading that module on every run.
const { isTTY } = (process as unknown as { binding(name: "tty_wrap"): { isTTY(fd: number): boolean } }).binding(
  "tty_wrap",
);

let jsonWanted = false;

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

// `process.stdout` is slow to load and loses what a slow reader has not yet taken at exit.
export async function print(content: string | Uint8Array): Promise<void> {
  try {
    await Bun.write(Bun.stdout, content);
  } catch (error) {
    throw wrapError(error, "output_io", "cannot write to standard output");
  }
}

let stderrQueue: Promise<unknown> = Promise.resolve();

/** Writes to stderr in call order. Progress that cannot be shown does not fail the work. */
export function printError(content: string | Uint8Array): Promise<unknown> {
  stderrQueue = stderrQueue.then(() => Bun.write(Bun.stderr, content)).catch(() => {});
  return stderrQueue;
}

/** Prints a result: one line of JSON for a program, or `view`, which should import what it needs, for a person. */
export async function show(result: unknown, view: () => Promise<string>): Promise<void> {
  await print(`${personReads() ? await view() : JSON.stringify(result)}\n`);
}
