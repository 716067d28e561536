// Shows that a process is alive to those that share a folder with it but cannot see its pid, as containers do.
// It locks one byte of the folder, at a random offset, and Linux lets go of that when the process ends.
import { dlopen } from "bun:ffi";
import { closeSync, openSync, realpathSync } from "node:fs";
import { dirname } from "node:path";

const F_OFD_GETLK = 36;
const F_OFD_SETLK = 37;
const F_RDLCK = 0n;
const F_WRLCK = 1n;
const F_UNLCK = 2n;

const loadFcntl = (): ((descriptor: number, command: number, lock: BigInt64Array) => number) =>
  dlopen("libc.so.6", { fcntl: { args: ["i32", "i32", "ptr"], returns: "i32" } }).symbols.fcntl;
let fcntl: ReturnType<typeof loadFcntl> | undefined;

const marks = new Map<string, number | undefined>();

/** Gives the kind of lock that `fcntl` answers with, or nothing where the folder cannot be locked. */
function onByte(file: string, mark: number, command: number, kind: bigint): bigint | undefined {
  if (process.platform !== "linux") return undefined;
  // A `struct flock`: its kind, start, length and pid.
  const lock = new BigInt64Array([kind, BigInt(mark), 1n, 0n]);
  try {
    fcntl ??= loadFcntl();
    const descriptor = openSync(dirname(realpathSync(file)), "r");
    const failed = fcntl(descriptor, command, lock) !== 0;
    if (failed || command !== F_OFD_SETLK) closeSync(descriptor);
    return failed ? undefined : lock[0];
  } catch {
    return undefined;
  }
}

/** Marks this process as present in the folder of `file` for the rest of its life, and gives the mark if it could. */
export function markPresence(file: string): number | undefined {
  return marks.getOrInsertComputed(file, () => {
    const mark = Math.floor(Math.random() * 2 ** 52);
    return onByte(file, mark, F_OFD_SETLK, F_RDLCK) === undefined ? undefined : mark;
  });
}

export function fateByMark(file: string, mark: number): "running" | "ended" | "unknown" {
  const found = onByte(file, mark, F_OFD_GETLK, F_WRLCK);
  return found === undefined ? "unknown" : found === F_UNLCK ? "ended" : "running";
}
