import { describe, expect, test } from "bun:test";
import { parse } from "yaml";
import { Condition } from "../../src/run/language/condition.ts";
import { parseDocument } from "../../src/support/document.ts";

const read = async (text, format = "yaml") => (await parseDocument({ name: "f", code: "bad", text }, format)).value;
const repeat = (count, item) => Array.from({ length: count }, (_, index) => item(index));

describe("aliases", () => {
  test("give what the YAML package gives", async () => {
    const text = "a: &a {x: [1], y: 2}\nb: {<<: *a, y: 3}\nc: [*a, &a 4, *a]\nd: &k key\n*k : &e [*a]\ne: *e\n";
    expect(await read(text)).toEqual(parse(text, { merge: true }));
  });

  test("may be many", async () => {
    const { steps } = await read(`base: &base {type: prompt}\nsteps:\n${"- {<<: *base}\n".repeat(12_000)}`);
    expect(steps).toEqual(repeat(12_000, () => ({ type: "prompt" })));
  });

  const tower = (leaf, level) =>
    `a0: &a0 ${leaf}\n${repeat(40, (n) => `a${n + 1}: &a${n + 1} ${level(n)}\n`).join("")}`;
  test.each([
    ["scalars", tower("x", (n) => `[*a${n}, *a${n}]`)],
    ["empty lists", tower("[]", (n) => `[*a${n}, *a${n}]`)],
    ["merges", tower("{}", (n) => `{<<: [*a${n}, *a${n}]}`)],
    ["long text", `a: &a ${"x".repeat(100_000)}\nb: [${repeat(200, () => "*a")}]`],
  ])("cannot multiply %s", (_, text) => expect(read(text)).rejects.toThrow(/^f:\d+: aliases repeat more than 16 MiB/));

  test.each([
    ["a: 1\nb: &b [*b]", "f:2: the alias *b is inside its own anchor"],
    ["a: 1\nb: *bold*", 'f:2: no anchor &bold* comes earlier; text that starts with "*" must be in quotes'],
  ])("%j is refused", (text, message) => expect(read(text)).rejects.toThrow(message));
});

describe("nesting", () => {
  test.each([
    ["flow", (depth) => `${"[".repeat(depth)}x${"]".repeat(depth)}`],
    ["lists", (depth) => `${"- ".repeat(depth)}x`],
    ["maps", (depth) => `${repeat(depth, (n) => `${" ".repeat(n)}a:`).join("\n")} x`],
    ["aliases", (depth) => `- &a0 x\n${repeat(depth - 1, (n) => `- &a${n + 1} [*a${n}]\n`).join("")}`],
  ])("of %s may have 128 levels", async (_, nested) => {
    expect(await read(nested(128))).toBeObject();
    await expect(read(nested(129))).rejects.toThrow("f is nested more than 128 levels deep");
  });

  test("is refused before the rest is parsed", () =>
    expect(read("[".repeat(30_000_000))).rejects.toThrow("f is nested more than 128 levels deep"));
});

describe("a space that is not a plain one", () => {
  test.each([
    ["a: 1\nb:\u00a02\nc: 3", "00A0"],
    ["a:\n  b:\u00a02", "00A0"],
    ["a:\n\u00a0\u00a0b: 2", "00A0"],
    ["a:\n  -\u202fb", "202F"],
    ["a: 1\nb\u00a0: 2", "00A0"],
    ["a: 1\nb: [x,\u3000y]", "3000"],
    ["a: 1\nb: x\u00a0", "00A0"],
    ['a: 1\nb: "x"\u00a0', "00A0"],
    ["a: 1\n\u200bb: 2", "200B"],
    ['{"a": "\u00a0",\n"b":\u00a02}', "00A0"],
  ])("is named in %j", (text, point) =>
    expect(read(text, text.startsWith("{") ? "json" : "yaml")).rejects.toThrow(
      `f:2: a no-break or invisible space (U+${point})`,
    ),
  );

  test("is kept inside text", async () => {
    const text = 'a: Prix\u00a0:\u00a05\u202f€ # \u00a0\nb: "\u00a0"\nc: |\n  \u3000本文\n';
    expect(await read(text)).toEqual({ a: "Prix\u00a0:\u00a05\u202f€", b: "\u00a0", c: "\u3000本文\n" });
  });
});

test.each([
  ['{"a": ["/", ",]"],\n"b": 1,\n}', "f:2: JSON allows no comma before a closing bracket"],
  ["# why\na: 1", "f: this is YAML, not JSON"],
  ['{"a": "//",\n// why\n"b": 1}', "f:2: JSON allows no comments"],
  ['{"a": "“",\n“b”: 1}', "f:2: JSON Parse error: Unrecognized token '“'"],
])("the slip in %j is named", (text, message) => expect(read(text, "json")).rejects.toThrow(message));

test("a name that a condition cannot hold bare comes with the remedy", () => {
  expect(() => new Condition("名前 == 1")).toThrow("名前 (put a name that has these letters in {{ }})");
  expect(new Condition("{{ 名前 }} == 1").references).toEqual([["名前"]]);
});
