const COLLECT_EVERY_BYTES = 8 * 2 ** 20;

let sinceCollection = 0;

/** Counts bytes that were used once and dropped. Left to itself, the collector lets a fast stream pile up 100 MiB. */
export function discarded(bytes: number): void {
  sinceCollection += bytes;
  if (sinceCollection < COLLECT_EVERY_BYTES) return;
  sinceCollection = 0;
  Bun.gc(false);
}
