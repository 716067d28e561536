import { mkdirSync } from "node:fs";
import { lockFile } from "../../process/lock.ts";
import { isFile, storeLocation } from "../../store/open.ts";
import { digest } from "../../support/digest.ts";
import { RuntimeError } from "../../support/errors.ts";
import { realLocation } from "../journal/file.ts";
import type { GoalLocation } from "../standing.ts";

/** Lets a driver that has just been killed finish dying. */
const WAIT_MS = 300;

/** One driver to a journal. The lock lies beside the store, where an agent that tidies the workspace cannot remove it. */
export async function lockDriver({ store, path }: GoalLocation): Promise<Disposable> {
  const local = isFile(store.location)
    ? store.location
    : storeLocation(undefined, { ...process.env, AGENT_RUNTIME_STORE: "" });
  const folder = `${realLocation(local)}-locks`;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const held = await lockFile(`${folder}/drive-${digest(path).slice(-24)}`, WAIT_MS);
  if (held) return held;
  throw new RuntimeError("conflict", `another process is driving the goal in ${path}; wait for it, or stop it`);
}
