/** Wall-clock milliseconds since the epoch. Tests move it with `setSystemTime`. */
export function now(): number {
  return Date.now();
}

export function isoTime(at: number): string {
  return new Date(at).toISOString();
}

/** RFC 3339 in UTC, without trailing zeros. */
export function timestamp(ms: number = now()): string {
  return isoTime(ms).replace(/\.?0*Z$/, "Z");
}

/** Starts timing; the result gives the whole milliseconds since, whatever the wall clock does. */
export function stopwatch(): () => number {
  const start = performance.now();
  return () => Math.floor(performance.now() - start);
}

/** Waits, or rejects with the signal's reason as soon as it aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
    signal?.addEventListener("abort", abort, { once: true });
  });
}
