import { createInterface } from "node:readline/promises";
import { refuseInsideTask } from "../../process/inside-task.ts";
import type { Answer, ApprovalAdapter, EventSink } from "../../run/adapters.ts";
import { bold, dim, plain, yellow } from "../style.ts";

const CHOICES = "y or n, then any remark; Enter to decide later";

async function ask(prompt: string, signal: AbortSignal): Promise<Answer | undefined> {
  // The terminal's own line editing stays on, so that Ctrl-C is a signal here as everywhere.
  const lines = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const closed = new Promise<string>((resolve) => lines.once("close", () => resolve("")));
  try {
    for (let question = `${yellow("?")} ${bold(plain(prompt).trim())}\n`; ; question = "") {
      const line = (await Promise.race([lines.question(`${question}  ${dim(CHOICES)} › `, { signal }), closed])).trim();
      if (line === "") return undefined;
      const [, word, response] = /^(yes|y|no|n)(?:[\s,:.]+(.*))?$/i.exec(line) ?? [];
      if (word) return { approved: /^y/i.test(word), response: response || undefined };
    }
  } finally {
    lines.close();
  }
}

/** Asks one question at a time, once `progress` has shown what leads up to it. */
export function askOnTerminal(progress: Required<Pick<EventSink, "flush">>): ApprovalAdapter {
  let asked: Promise<unknown> = Promise.resolve();
  return {
    requestApproval({ prompt, signal }) {
      const answer = asked.then(() => progress.flush()).then(() => ask(prompt, signal));
      asked = answer.catch(() => {});
      return answer.then((given) => {
        if (given?.approved) refuseInsideTask("approving a step");
        return given;
      });
    },
  };
}
