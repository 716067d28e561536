// Who descends from whom, as Linux's /proc tells it. Elsewhere every answer is empty.
import { readFileSync } from "node:fs";

/** A process can end at any moment, and its files with it. */
export function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, "latin1");
  } catch {
    return "";
  }
}

export function childrenOf(pid: number): number[] {
  return readProc(`${pid}/task/${pid}/children`).split(" ").filter(Boolean).map(Number);
}

/** 0 if there is none. */
export function parentOf(pid: number): number {
  return Number(/^PPid:\s*(\d+)/m.exec(readProc(`${pid}/status`))?.[1] ?? 0);
}

export function argumentsOf(pid: number): string[] {
  return readProc(`${pid}/cmdline`).split("\0");
}
