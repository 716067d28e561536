import { closeSync, constants, fstatSync, openSync, readFileSync } from "node:fs";
import { codeOf, RuntimeError, wrapError } from "./errors.ts";

export interface FileRules {
  /** The error code for whatever is wrong with the file. */
  code: string;
  maxBytes: number;
}

/** Reads a regular file. A FIFO is refused without waiting on it, and an oversized file without loading it. */
export function readFile(path: string, { code, maxBytes }: FileRules): Buffer {
  let fd: number | undefined;
  try {
    fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = fstatSync(fd);
    if (!stats.isFile()) throw new RuntimeError(code, `${path} is not a regular file`);
    if (stats.size > maxBytes) {
      throw new RuntimeError(code, `${path} is ${stats.size} bytes, over the limit of ${maxBytes}`);
    }
    return readFileSync(fd);
  } catch (error) {
    if (codeOf(error) === "ENOENT") throw new RuntimeError(code, `${path} does not exist`, { cause: error });
    throw wrapError(error, code, `cannot read ${path}`);
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

/** Whether `path` is `folder` or lies below it. Both are absolute and free of symlinks. */
export function isInside(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith("/") ? folder : `${folder}/`);
}
