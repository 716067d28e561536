// Where Tasks meet whoever observes them. Without an observer, each of these only does the work.
import { currentScope } from "../events/scope.ts";
import type { TaskResult } from "./run.ts";

/** The subject of an event about a manifest that could not be read. */
export const UNKNOWN_TASK = "unknown";

/** Of the layers that run one Task, the outermost reports it, since its result is the one that counts. */
export async function observeTask<T extends TaskResult>(id: string, run: () => Promise<T>): Promise<T> {
  const scope = currentScope();
  return !scope || scope.task === id ? run() : (await import("./events.ts")).reportTask(scope, id, run);
}

/** For work that comes before a Task starts, and can refuse it. */
export async function observeRefusal<T>(id: string, prepare: () => T | Promise<T>): Promise<T> {
  try {
    return await prepare();
  } catch (error) {
    await currentScope()?.emit((await import("./events.ts")).refused(id, error));
    throw error;
  }
}

export async function observeValidation(id: string): Promise<void> {
  await currentScope()?.emit((await import("./events.ts")).validated(id));
}
