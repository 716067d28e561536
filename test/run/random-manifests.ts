import * as fc from "fast-check";
import { seededRandom } from "../support/sandbox.ts";
import { agent, checked, loop, prompt, scriptedModel } from "./support.ts";

const NAMES = ["a", "b", "c", "d"];
const name = fc.constantFrom(...NAMES);
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 });
const rarely = (arbitrary) => fc.oneof({ arbitrary: fc.constant(undefined), weight: 5 }, { arbitrary, weight: 1 });
const condition = name.map((one) => `"1" in ("" + {{ ${one} }}) && !("7" in ("" + ${one}))`);
const readable = fc.constantFrom(
  ...NAMES,
  ...NAMES,
  "item",
  "index",
  "loop.iteration",
  "loop.previous.output",
  "loop.previous.variables.b",
);
const text = fc.array(readable, { maxLength: 2 }).map((names) => names.map((one) => `{{ ${one} }}`).join(" "));
const common = {
  when: rarely(condition),
  outputVariable: maybe(name),
  includeInFinalOutput: rarely(fc.constant(true)),
  policies: rarely(fc.constant({ onError: "continue" })),
};
const kind = (type, fields) => fc.record({ type: fc.constant(type), ...common, ...fields });

const { steps } = fc.letrec((tie) => ({
  steps: fc.array(tie("step"), { minLength: 2, maxLength: 7 }),
  inner: fc.array(tie("step"), { minLength: 1, maxLength: 3 }),
  step: fc.oneof(
    { maxDepth: 2 },
    { weight: 8, arbitrary: kind("prompt", { prompt: text, tools: rarely(fc.constant(["note"])) }) },
    { weight: 1, arbitrary: kind("approval", { prompt: text, onReject: fc.constantFrom("continue", "complete") }) },
    { weight: 1, arbitrary: kind("sub-run", { steps: tie("inner") }) },
    {
      weight: 4,
      arbitrary: kind("loop", {
        steps: tie("inner"),
        loop: fc.record({
          source: maybe(fc.constant("list")),
          maxIterations: fc.integer({ min: 1, max: 3 }),
          condition: rarely(condition),
          goal: rarely(condition),
          resultVariable: rarely(name),
          outputMode: maybe(fc.constant("final")),
        }),
      }),
    },
  ),
}));

/** Gives steps their IDs, makes each prompt say where it stands, and ends with a look at every variable. */
function manifestOf(drafts, path = "") {
  const named = (list, prefix) =>
    list.map(({ steps: children, ...step }, position) => {
      const id = `${prefix}${position}`;
      if (step.type === "loop") return { ...step, id, steps: named(children, `${id}l`) };
      if (step.type === "sub-run") return { ...step, id, manifest: manifestOf(children, `${id}s`) };
      return { ...step, id, prompt: `${id} ${step.prompt}` };
    });
  const definesLoopNames = loop("none", {}, [], { when: "false" });
  const look = prompt("look", "{{a}} {{b}} {{c}} {{d}} {{loop.outputs}} {{item}}", { includeInFinalOutput: true });
  const variables = [
    ...NAMES.map((key) => ({ key, type: "string", value: `${key}1` })),
    { key: "list", type: "array", value: ["x", "y", "z"] },
  ];
  return JSON.parse(JSON.stringify(agent([definesLoopNames, ...named(drafts, path), look], { variables })));
}

const PROJECTED = { agentRuntime: { stateProjection: "step-output-state-v1" } };

export const manifests = fc
  .tuple(steps, rarely(fc.constant(PROJECTED)))
  .map(([drafts, extensions]) => ({ ...manifestOf(drafts), ...(extensions && { extensions }) }));

/** Every loop that may run its iterations at once does. */
export async function withConcurrency(manifest) {
  const copy = structuredClone(manifest);
  const loopsIn = (list) => list.flatMap((step) => (step.type === "loop" ? [step, ...loopsIn(step.steps)] : []));
  for (const { loop } of loopsIn(copy.steps)) {
    loop.concurrency = 3;
    await checked(copy).catch(() => delete loop.concurrency);
  }
  return copy;
}

/** Adapters whose answers depend on the question alone, and come after a random number of turns. */
export function world(seed) {
  const { xxHash32: hash } = Bun.hash;
  const random = seededRandom(seed);
  const actions = [];
  const keys = new Set();
  const dawdle = async () => {
    for (let turns = random() * 4; turns >= 1; turns--) await new Promise(setImmediate);
  };
  const models = scriptedModel(async (text, { tools, messages }) => {
    await dawdle();
    if (hash(text) % 31 === 0) throw new Error("the model is down");
    return tools && messages.length === 1 ? { calls: [{ name: "note", input: hash(text) }] } : String(hash(text));
  });
  const tools = {
    listTools: async () => [{ name: "note", inputSchema: {}, idempotent: true }],
    async executeTool({ input }, { stepKey, idempotencyKey }) {
      await dawdle();
      actions.push(`${stepKey} ${input}`);
      keys.add(idempotencyKey);
      return { output: "noted" };
    },
  };
  const approvals = { requestApproval: async ({ prompt: text }) => ({ approved: hash(text) % 4 > 0 }) };
  return { models, tools, approvals, actions, keys };
}
