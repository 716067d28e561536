// Bubblewrap has no control group, and a limit on address space would stop JavaScript engines from starting.
// So what the sandbox's processes use together is measured from outside.
import { familyOf, readProc } from "../../process/family.ts";
import type { JobEnding, Limits } from "./provider.ts";

/** bwrap, and the shell that waits for the code. */
const OUR_PROCESSES = 2;

function total(text: string, fields: RegExp): number {
  return [...text.matchAll(fields)].reduce((sum, [, amount]) => sum + Number(amount), 0);
}

function residentKb(pid: number): number {
  return total(readProc(`${pid}/status`), /^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)/gm);
}

/** Slower to read, but counts a page that forked processes share only once. */
function proportionalKb(pid: number): number {
  return total(readProc(`${pid}/smaps_rollup`), /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)/gm) || residentKb(pid);
}

export function exceededBy(leader: number, limits: Limits): JobEnding["exceeded"] {
  const { processes, threads } = familyOf(leader, limits.processes + OUR_PROCESSES);
  if (threads > limits.processes + OUR_PROCESSES) return "processes";
  const isOver = (measure: (pid: number) => number): boolean =>
    processes.reduce((sum, pid) => sum + measure(pid), 0) > limits.memoryMb * 1024;
  return isOver(residentKb) && isOver(proportionalKb) ? "memoryMb" : undefined;
}
