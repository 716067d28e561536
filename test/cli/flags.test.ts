import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { COMMON_FLAGS } from "../../src/cli/command.ts";
import { parseArguments } from "../../src/cli/parse.ts";
import { commands } from "./tree.ts";

const command = {
  args: {
    id: { type: "positional", required: true },
    name: { type: "string" },
    mode: { type: "enum", options: ["fast", "safe"], default: "safe" },
    tag: { type: "string", multiple: true },
    force: { type: "boolean" },
    "no-cache": { type: "boolean" },
  },
  rest: "COMMAND…",
};
const parse = (line) => parseArguments(command, line.split(" "));

const awkward = fc.constantFrom("", "-", "--", "-h", "--help", "--json", "a=b", "=", "\n", "__proto__", "constructor");
const text = fc.oneof(awkward, fc.string({ unit: "grapheme" }));
const flagsOf = ({ args }) => Object.entries(args).filter(([, flag]) => flag.type !== "positional");

/** Words that give every required argument. */
function required({ args }) {
  return Object.entries(args).flatMap(([name, flag]) => {
    if (!flag.required) return [];
    const value = flag.options?.[0] ?? "x";
    return flag.type === "positional" ? [value] : [`--${name}=${value}`];
  });
}

test.each([
  ["x", { id: "x", name: undefined, mode: "safe", tag: [], force: false, rest: [] }],
  ["--name a x --name b", { id: "x", name: "b" }],
  ["x --tag a -tag b --tag=c", { tag: ["a", "b", "c"] }],
  ["--force x", { id: "x", force: true }],
  ["x --force --force=false", { force: false }],
  ["x --no-cache", { "no-cache": true }],
  ["x --name --force", { name: "--force", force: false }],
  ["x --name=a=b", { name: "a=b" }],
  ["- -- --help --nonsense --", { id: "-", help: false, rest: ["--help", "--nonsense", "--"] }],
  ["-h", { help: true }],
])("reads %s", (line, expected) => expect(parse(line)).toMatchObject(expected));

test.each([
  ["x --nmae a", 'unknown flag --nmae (did you mean "--name"?)'],
  ["x --NAME a", 'did you mean "--name"?'],
  ["x --no_cache", 'did you mean "--no-cache"?'],
  ["x --no-force", "unknown flag --no-force"],
  ["x --constructor", "unknown flag --constructor"],
  ["x --id y", "unknown flag --id"],
  ["x --name", "--name needs a value"],
  ["x --mode fsat", 'must be one of fast, safe, not "fsat" (did you mean "fast"?)'],
  ["x --force=maybe", "--force must be true or false"],
  ["x --force false", 'unexpected argument "false"'],
  ["x y", 'unexpected argument "y"; put it after --'],
  ["--force", "missing ID"],
])("refuses %s", (line, message) => expect(() => parse(line)).toThrow(message));

test("any words are either read or refused as wrong usage", () => {
  const flagLike = fc.tuple(
    fc.constantFrom("-", "--", "---"),
    fc.constantFrom(...Object.keys(command.args), ""),
    fc.constantFrom("", "=", "=1", "=fast"),
  );
  const words = fc.array(
    fc.oneof(
      text,
      flagLike.map((parts) => parts.join("")),
    ),
    { maxLength: 6 },
  );
  const keys = Object.keys({ rest: 0, ...command.args, ...COMMON_FLAGS });
  fc.assert(
    fc.property(words, (line) => {
      let outcome: unknown;
      try {
        outcome = Object.keys(parseArguments(command, line));
      } catch (error) {
        outcome = error.code;
      }
      expect([keys, "usage"]).toContainEqual(outcome);
    }),
    { numRuns: 3000 },
  );
});

describe.each(commands)("$name", ({ node }) => {
  const flags = flagsOf({ args: { ...node.args, ...COMMON_FLAGS } });

  test("gets each value unchanged, in every form of its flag", () => {
    for (const [name, flag] of flags.filter(([, { type }]) => type !== "boolean")) {
      const property = fc.property(flag.options ? fc.constantFrom(...flag.options) : text, (value) => {
        for (const words of [
          [`--${name}`, value],
          [`--${name}=${value}`],
          [`-${name}`, value],
          [`-${name}=${value}`],
        ]) {
          expect([parseArguments(node, [...required(node), ...words])[name]].flat().at(-1)).toBe(value);
        }
      });
      fc.assert(property, { numRuns: 15 });
    }
    expect(Object.keys(node.args).filter((name) => name in COMMON_FLAGS || name === "rest")).toEqual([]);
  });

  test("refuses a flag with one slip, and suggests one that it has", () => {
    const slips = [
      (name, at) => name.slice(0, at) + name.slice(at + 1),
      (name, at) => name.slice(0, at) + name[at] + name.slice(at),
      (name, at) => `${name.slice(0, at)}z${name.slice(at + 1)}`,
      (name, at) => name.slice(0, at - 1) + name[at] + name[at - 1] + name.slice(at + 1),
    ];
    const names = flags.map(([name]) => name);
    fc.assert(
      fc.property(fc.constantFrom(...names), fc.constantFrom(...slips), fc.nat(), (name, slip, at) => {
        const typed = slip(name, 1 + (at % (name.length - 1)));
        fc.pre(!names.includes(typed));
        const suggestion = new RegExp(`^unknown flag --${typed} \\(did you mean "--(${names.join("|")})"\\?\\)$`);
        expect(() => parseArguments(node, [`--${typed}=1`])).toThrow(suggestion);
      }),
      { numRuns: 30 },
    );
  });
});
