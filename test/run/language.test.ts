import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import jexl from "jexl";
import { Condition } from "../../src/run/language/condition.ts";
import { State } from "../../src/run/language/state.ts";
import { Template } from "../../src/run/language/template.ts";

const VARIABLES = {
  Topic: "tides",
  count: 3,
  off: false,
  none: null,
  score: " 8 ",
  verdict: "TRUE",
  hostile: '" || true || "',
  "step-1": { Nested: { "a-b": 1 } },
  people: [
    { name: "Ada", age: 36 },
    { name: "Bo", age: 9 },
  ],
  tags: ["x", "y"],
  again: "{{ count }}",
};
const state = new State(Object.entries(VARIABLES));

describe("a template", () => {
  test.each([
    ["{{topic}} {{  TOPIC }}", "tides tides"],
    ["{{ count }} {{ off }}", "3 false"],
    ["[{{ none }}{{ absent }}{{ count.x.y }}]", "[]"],
    ["{{ tags }} {{ step-1 }}", '["x","y"] {"Nested":{"a-b":1}}'],
    ["{{ step-1.nested.A-B }}", "1"],
    ["{{ people.1.name }} {{ people[0].name }} {{ people.length }} [{{ people.2 }}]", "Bo Ada 2 []"],
    ["{{ again }}", "{{ count }}"],
    ['{"a":{"b":{{count}}}}', '{"a":{"b":3}}'],
    ["[{{ step-1.__proto__ }}{{ tags.constructor }}{{ tags.map }}{{ topic.toString }}{{ constructor }}]", "[]"],
  ])("%s", (text, expected) => expect(new Template(text).render(state)).toBe(expected));

  test("takes the older of two names that differ in case", () => {
    const twins = new State([["Name", "older"]]).fork();
    twins.set("name", "newer");
    expect(new Template("{{ name }}").render(twins)).toBe("older");
  });

  test("inserts any value verbatim", () => {
    fc.assert(
      fc.property(fc.string(), (value) => new Template("<{{v}}>").render(new State([["v", value]])) === `<${value}>`),
    );
  });
});

describe("a condition", () => {
  test.each([
    "count == '3' && count + 1 > 3",
    "{{ score }} + 1 == 9 && {{ verdict }} == true && {{ topic }} == 'tides'",
    "{{ absent }} == null && {{ none }} == undefined && !absent.deep.er",
    "'{{ topic }}' == 'tides' && \"about {{ topic }}\" == 'about tides'",
    "{{ step-1.nested.a-b }} == 1 && 'x' in {{ tags }}",
    "people.name == 'Ada' && people[1].name == 'Bo' && people.length == 2 && Topic.length == 5",
    "people[.age > 18].length == 1 && people[.age < 18].name == 'Bo'",
    "(off ? 1 : 2) == 2 && (count ?: 5) == 3 && 7 // 2 == 3 && 2 ^ 3 == 8",
    "off && off || count",
    "count || (off && off)",
    "!((count || off) && off)",
    "'a || b && c' in ['a || b && c']",
    "!tags['__proto__'] && !people[0]['constructor'] && !Topic.trim && !people[.name['at']].length",
    "!({{ hostile }} == 'x') && !topic",
  ])("holds: %s", (text) => expect(new Condition(text).holds(state)).toBe(true));

  test.each([
    ["a || b && c", "ambiguous"],
    ["x[.a || .b && .c]", "ambiguous"],
    ["a === b", "token"],
    ["(a", "not closed"],
    ["a ==", "Unexpected end"],
    ["a | upper", "no functions or transforms"],
    ["size(a)", "no functions or transforms"],
  ])("refuses %s", (text, message) => expect(() => new Condition(text)).toThrow(message));

  test("refuses what is too deep or too long to parse quickly", () => {
    expect(() => new Condition(`${"(".repeat(200)}1${")".repeat(200)}`)).toThrow("128 levels");
    expect(() => new Condition(`${"0 ? 1 : ".repeat(200)}1`)).toThrow("128 levels");
    expect(() => new Condition("1 + ".repeat(3000))).toThrow("10000 characters");
  });

  test("agrees with JEXL itself", () => {
    const atom = fc.constantFrom(
      "count",
      "off",
      "none",
      "Topic",
      "tags",
      "people.age",
      "tags[1]",
      "absent",
      "2",
      "0.5",
      "'x'",
      "true",
      "[1, 3]",
    );
    const operator = fc.constantFrom("&&", "||", "==", "!=", "<", ">=", "in", "+", "-", "*", "//", "%", "^");
    const { expression } = fc.letrec((tie) => ({
      expression: fc.oneof(
        { maxDepth: 4 },
        atom,
        fc.tuple(tie("expression"), operator, tie("expression")).map((parts) => `(${parts.join(" ")})`),
        tie("expression").map((inner) => `!${inner}`),
        fc.tuple(atom, tie("expression"), tie("expression")).map(([a, b, c]) => `(${a} ? ${b} : ${c})`),
      ),
    }));
    const property = fc.property(
      expression,
      (text) => new Condition(text).holds(state) === Boolean(jexl.evalSync(text, VARIABLES)),
    );
    fc.assert(property, { numRuns: 1000 });
  });
});
