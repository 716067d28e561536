import { type Command, defineCommand, type Group } from "../command.ts";
import { print } from "../output.ts";
import { candidates } from "./candidates.ts";
import { SCRIPTS } from "./scripts.ts";

export function completionOf(root: Group): Command {
  return defineCommand({
    description: "Print the script that completes commands and flags in a shell",
    example: "completion bash",
    args: {
      shell: { type: "positional", options: ["bash", "zsh", "fish"], required: true, description: "bash, zsh or fish" },
    },
    rest: "[WORD…]",
    async run({ shell, rest }) {
      const typed = rest.pop();
      if (typed === undefined) return print(SCRIPTS[shell]);
      const found = await candidates(root, rest, typed);
      await print(found.map(({ word, description }) => `${word}${description ? `\t${description}` : ""}\n`).join(""));
    },
  });
}
