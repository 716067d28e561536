import { mkdirSync } from "node:fs";
import { lockFile } from "../../process/lock.ts";
import { isFile, storeLocation } from "../../store/open.ts";
import { digest } from "../../support/digest.ts";
import { RuntimeError } from "../../support/errors.ts";
import { realLocation } from "../journal/file.ts";
import type { GoalLocation } from "../standing.ts";

/** Lets a driver that has just been killed finish dying. */
const WAIT_MS = 300;
/** Outlasts another such probe. */
const PROBE_MS = 2;

/** The lock lies beside the store, where an agent that tidies the workspace cannot remove it. */
function tryLock({ store, path }: GoalLocation, waitMs: number): Promise<Disposable | undefined> {
  const local = isFile(store.location)
    ? store.location
    : storeLocation(undefined, { ...process.env, AGENT_RUNTIME_STORE: "" });
  const folder = `${realLocation(local)}-locks`;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return lockFile(`${folder}/drive-${digest(path).slice(-24)}`, waitMs);
}

/** One driver to a journal. */
export async function lockDriver(location: GoalLocation): Promise<Disposable> {
  const held = await tryLock(location, WAIT_MS);
  if (held) return held;
  throw new RuntimeError(
    "conflict",
    `another process is driving the goal in ${location.path}; wait for it, or stop it`,
  );
}

/** Whether the goal's driver has died. One that may be on another machine is presumed alive. */
export async function lostDriver(location: GoalLocation): Promise<boolean> {
  if (!isFile(location.store.location)) return false;
  using free = await tryLock(location, PROBE_MS);
  return free !== undefined;
}
