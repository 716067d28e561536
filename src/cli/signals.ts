import { ignoreSignal } from "../process/libc.ts";
import { printError } from "./output.ts";

const SIGNAL_NUMBERS = { SIGHUP: 1, SIGINT: 2, SIGTERM: 15 };

const WIND_DOWN_MS = 30_000;

/** From now on SIGINT, SIGTERM and SIGHUP abort the returned signal, and the command ends with 128 + n. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const [name, number] of Object.entries(SIGNAL_NUMBERS)) {
    // Under `nohup`, the work is meant to outlast the terminal.
    if (name === "SIGHUP" && process.listenerCount(name) === 0 && ignoreSignal(number)) continue;
    process.on(name, () => {
      process.exitCode ??= 128 + number;
      // A command that is stuck must still go. Lifelines end its children.
      setTimeout(() => process.exit(), WIND_DOWN_MS).unref();
      controller.abort(new DOMException(`interrupted by ${name}`, "AbortError"));
    });
  }
  return controller.signal;
}

/** Ctrl-Z would stop this process and not its child, which nothing would then hold to a budget or a suspension. */
export function refuseToPause(): void {
  process.on("SIGTSTP", () => printError("note: governed work cannot be paused; Ctrl-C ends it\n"));
}
