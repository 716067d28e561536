import { now } from "../../support/clock.ts";
import { RuntimeError } from "../../support/errors.ts";

/** RFC 3339 in UTC, without trailing zeros. */
export function timestamp(ms: number = now()): string {
  return new Date(ms).toISOString().replace(/\.?0*Z$/, "Z");
}

/** Journals carry nanoseconds, which a `Date` drops. */
export function isBefore(a: string, b: string): boolean {
  const fraction = (text: string): number => Number(/\.\d+/.exec(text)?.[0] ?? 0);
  const difference = Date.parse(a) - Date.parse(b);
  return difference === 0 ? fraction(a) < fraction(b) : difference < 0;
}

/** The time for a change to a journal that was last updated at `previous`. */
export function timestampAfter(previous: string): string {
  const ms = now();
  if (ms > Date.parse(previous)) return timestamp(ms);
  if (ms === Date.parse(previous)) return previous;
  throw new RuntimeError(
    "invalid_goal",
    `the clock (${timestamp(ms)}) is behind the journal (${previous}); correct it or wait`,
  );
}
