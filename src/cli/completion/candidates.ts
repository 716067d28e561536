import { COMMON_FLAGS, type Command, type Flag, type Group } from "../command.ts";

export interface Candidate {
  word: string;
  description?: string;
}

/** What may stand where `typed` is, after `before`. None means that the shell should offer file names. */
export async function candidates(node: Command | Group, before: string[], typed: string): Promise<Candidate[]> {
  const all = "run" in node ? argumentsOf(node, before, typed) : await commandsOf(node, before, typed);
  return all.filter(({ word }) => word.startsWith(typed));
}

async function commandsOf(group: Group, before: string[], typed: string): Promise<Candidate[]> {
  const commands = new Map(Object.entries(group.commands));
  const [word, ...others] = before;
  if (word === undefined) {
    if (typed.startsWith("-")) return [{ word: "--help", description: COMMON_FLAGS.help?.description }];
    const matching = [...commands].filter(([name]) => name.startsWith(typed));
    return Promise.all(
      matching.map(async ([word, load]) => ({ word, description: (await load()).default.description })),
    );
  }
  if (word === "help") return commandsOf(group, others, typed);
  const load = commands.get(word) ?? commands.get(group.fallback?.(word) ?? "");
  return load ? candidates((await load()).default, commands.has(word) ? others : before, typed) : [];
}

function argumentsOf(command: Command, before: string[], typed: string): Candidate[] {
  const definitions = Object.entries({ ...command.args, ...COMMON_FLAGS });
  const flags = new Map(definitions.filter(([, flag]) => flag.type !== "positional"));
  const flagOf = (word: string): Flag | undefined => flags.get(word.replace(/^--?/, ""));
  const positionals = definitions.filter(([, flag]) => flag.type === "positional");

  let awaitingValue: Flag | undefined;
  for (const word of before) {
    if (awaitingValue) awaitingValue = undefined;
    else if (word === "--") return [];
    else if (!word.startsWith("-")) positionals.shift();
    else if (flagOf(word)?.type !== "boolean") awaitingValue = flagOf(word);
  }
  if (awaitingValue) return valuesOf(awaitingValue, "");
  const inline = /^(-[^=]+)=/.exec(typed)?.[1];
  if (inline) return valuesOf(flagOf(inline), `${inline}=`);
  const [positional] = positionals;
  if (positional && !typed.startsWith("-")) return valuesOf(positional[1], "");
  return [...flags].map(([name, { description }]) => ({ word: `--${name}`, description }));
}

function valuesOf(flag: Flag | undefined, prefix: string): Candidate[] {
  return (flag?.options ?? flag?.suggestions ?? []).map((option) => ({ word: prefix + option }));
}
