// A file that keeps room beside the store, so that an agent that fills the disk can still be suspended.
import { rmSync, writeFileSync } from "node:fs";
import { isFile } from "../../store/open.ts";
import type { Store } from "../../store/store.ts";
import { codeOf } from "../../support/errors.ts";

/** Enough for a suspension, and for the work that it stops to settle. */
const BALLAST_BYTES = 256 * 1024;

function ballastOf({ location }: Store): string | undefined {
  return isFile(location) ? `${location}-ballast` : undefined;
}

export function layBallast(store: Store): void {
  const path = ballastOf(store);
  if (!path || Bun.file(path).size === BALLAST_BYTES) return;
  try {
    // Random, since zeros take no room on a disk that compresses.
    writeFileSync(path, crypto.getRandomValues(new Uint8Array(BALLAST_BYTES)), { mode: 0o600 });
  } catch {
    // If the disk is at fault, the store will say so.
  }
}

/** Makes room if `error` is the store's for want of it, and says whether it did. */
export function dropBallast(store: Store, error: unknown): boolean {
  const path = ballastOf(store);
  if (!path || !(error instanceof Error) || codeOf(error.cause) !== "SQLITE_FULL") return false;
  rmSync(path, { force: true });
  return true;
}
