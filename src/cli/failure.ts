import { messageOf, RuntimeError } from "../support/errors.ts";
import { EXIT } from "./command.ts";
import { personReads, personWatches, printError } from "./output.ts";

const BEFORE_LOCATED_PROBLEM = /; (?=[^\s;]+:\d+: )/g;
const URL_PASSWORD = /(?<=:\/\/[^\s:/@]*:)\S*(?=@)/g;

/** Tells whoever is listening what went wrong, and resolves to the exit code. */
export async function reportFailure(error: unknown): Promise<number> {
  const interrupted = error instanceof Error && error.name === "AbortError";
  const {
    code,
    message: said,
    resumable,
  } = error instanceof RuntimeError
    ? error
    : new RuntimeError(interrupted ? "cancelled" : "internal", messageOf(error));
  // A usage error quotes the word that it could not place, which may be a store's URL.
  const message = code === "usage" ? said.replace(URL_PASSWORD, "***") : said;
  if (personReads() && personWatches()) {
    const { plain, red, yellow, dim } = await import("./style.ts");
    const text = plain(message).replace(BEFORE_LOCATED_PROBLEM, "\n      ");
    await printError(`${resumable ? yellow("paused") : red("error")} ${text} ${dim(`[${code}]`)}\n`);
  } else {
    await printError(`${JSON.stringify({ error: code, message })}\n`);
  }
  return resumable ? EXIT.paused : code === "usage" ? EXIT.usage : EXIT.failed;
}
