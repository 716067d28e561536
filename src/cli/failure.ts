import { messageOf, RuntimeError } from "../support/errors.ts";
import { EXIT } from "./command.ts";
import { personReads, personWatches, printError } from "./output.ts";

/** Tells whoever is listening what went wrong, and resolves to the exit code. */
export async function reportFailure(error: unknown): Promise<number> {
  const interrupted = error instanceof Error && error.name === "AbortError";
  const { code, message, resumable } =
    error instanceof RuntimeError ? error : new RuntimeError(interrupted ? "cancelled" : "internal", messageOf(error));
  if (personReads() && personWatches()) {
    const { plain, red, yellow, dim } = await import("./style.ts");
    await printError(`${resumable ? yellow("paused") : red("error")} ${plain(message)} ${dim(`[${code}]`)}\n`);
  } else {
    await printError(`${JSON.stringify({ error: code, message })}\n`);
  }
  return resumable ? EXIT.paused : code === "usage" ? EXIT.usage : EXIT.failed;
}
