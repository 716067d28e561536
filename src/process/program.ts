import { RuntimeError } from "../support/errors.ts";
import { findExecutable } from "./lookup.ts";
import { type ProcessOptions, runProcess } from "./run.ts";

export interface ProgramOptions extends Pick<ProcessOptions, "cwd" | "env" | "timeoutMs" | "signal"> {
  input?: string;
}

export interface ProgramResult {
  ok: boolean;
  stdout: Buffer;
  /** Standard error, or how the program ended if it failed without a word. */
  complaint: string;
}

/** Runs a tool such as git from our own `PATH`, and keeps all that it prints. */
export async function runProgram(
  [name = "", ...args]: string[],
  { input = "", ...options }: ProgramOptions,
): Promise<ProgramResult> {
  const program = findExecutable(name, options.cwd);
  if (!program) throw new RuntimeError("missing_program", `${name} is needed, and is not on PATH`);
  const stdout: Uint8Array[] = [];
  const stderr: Uint8Array[] = [];
  const { ending, exitCode } = await runProcess({
    ...options,
    argv: [program, ...args],
    stdin: Buffer.from(input),
    output: (chunk) => stdout.push(chunk),
    errors: (chunk) => stderr.push(chunk),
  });
  options.signal?.throwIfAborted();
  const complaint = Buffer.concat(stderr).toString().trim() || `${ending} (${exitCode})`;
  return { ok: exitCode === 0, stdout: Buffer.concat(stdout), complaint };
}

/** What the program prints. If it fails, its complaint is thrown under `code`. */
export async function programOutput(argv: string[], options: ProgramOptions & { code: string }): Promise<Buffer> {
  const { ok, stdout, complaint } = await runProgram(argv, options);
  if (!ok) throw new RuntimeError(options.code, `${argv[0]} failed: ${complaint}`);
  return stdout;
}
