// How a process is charged for its time.
import type { Amounts } from "../limits/amounts.ts";
import { EFFECTS } from "../limits/rules.ts";
import type { Binding } from "./binding.ts";
import type { Hold } from "./hold.ts";
import { reserve, SETTLING_MS } from "./reserve.ts";

/** Reserves a call and its time for the bound work itself. */
export function reserveTask(binding: Binding, input: unknown, timeoutMs: number, signal?: AbortSignal): Promise<Hold> {
  return reserve(binding, {
    ...EFFECTS.task,
    input,
    effectId: binding.taskId,
    charges: (remaining) => ({ calls: 1, seconds: secondsToReserve(timeoutMs, remaining) }),
    timeoutMs,
    diesWithHolder: true,
    supervised: true,
    signal,
  });
}

/** Its timeout, or as much of that as remains. At least one, so that an empty budget denies it. */
export function secondsToReserve(timeoutMs: number, { seconds = Infinity }: Amounts): number {
  return Math.max(1, Math.min(Math.ceil(timeoutMs / 1000), seconds));
}

export function timeoutUnder({ charges: { seconds = Infinity } }: Hold, timeoutMs: number): number {
  return Math.min(timeoutMs, seconds * 1000);
}

/** Rounded up. The moment that it takes to kill a process at its timeout is not an overrun. */
export function secondsTaken({ charges: { seconds = Infinity } }: Hold, durationMs: number): number {
  const taken = Math.max(1, Math.ceil(durationMs / 1000));
  return durationMs > seconds * 1000 + SETTLING_MS ? taken : Math.min(taken, seconds);
}
