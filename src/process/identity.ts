// Names a process so that another, later, can tell whether it is still running.
import { existsSync, readlinkSync } from "node:fs";
import { codeOf } from "../support/errors.ts";
import { readProc } from "./family.ts";

export interface ProcessIdentity {
  /** Differs between machines and, on Linux, between boots. */
  boot: string;
  /** Containers on one machine number their processes apart. */
  namespace: string;
  pid: number;
  /** Tells a process from a later one with the same pid. */
  started: string;
}

const NAMESPACE_LINK = "/proc/self/ns/pid";
const START_TIME_FIELD = 19;

/** Empty where there is no /proc, and for a process that has ended. */
function startOf(pid: number): string {
  const stat = readProc(`${pid}/stat`);
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields[0] === "Z" ? "" : (fields[START_TIME_FIELD] ?? "");
}

let own: ProcessIdentity | undefined;

export function thisProcess(): ProcessIdentity {
  own ??= {
    boot: readProc("sys/kernel/random/boot_id").trim() || process.getBuiltinModule("node:os").hostname(),
    namespace: existsSync(NAMESPACE_LINK) ? readlinkSync(NAMESPACE_LINK) : "",
    pid: process.pid,
    started: startOf(process.pid),
  };
  return own;
}

/** `onThisMachine` is what the caller knows: if so, a process of another boot has ended. */
export function fateOf(other: ProcessIdentity, onThisMachine: boolean): "running" | "ended" | "unknown" {
  const { boot, namespace } = thisProcess();
  if (other.boot !== boot) return onThisMachine && namespace ? "ended" : "unknown";
  if (other.namespace !== namespace) return "unknown";
  try {
    process.kill(other.pid, 0);
  } catch (error) {
    if (codeOf(error) === "ESRCH") return "ended";
    // Another user's process, which /proc may hide.
    if (!readProc(`${other.pid}/stat`)) return "unknown";
  }
  return startOf(other.pid) === other.started ? "running" : "ended";
}
