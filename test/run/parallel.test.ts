import { expect, test } from "bun:test";
import { until } from "../support/sandbox.ts";
import { agent, approval, hookServer, loop, prompt, rig, run, scriptedModel, webhook } from "./support.ts";

/** A model that answers each prompt only when told to. */
function heldModel() {
  const waiting = new Map();
  const models = scriptedModel((text) => new Promise((resolve) => waiting.set(text, resolve)));
  return {
    models,
    /** Waits until exactly these are in flight. */
    inFlight: (...texts) => until(() => Bun.deepEquals([...waiting.keys()].sort(), texts)),
    answer(text, reply = text.toUpperCase()) {
      waiting.get(text)(reply);
      waiting.delete(text);
    },
  };
}

const writing = (id, text, name = id, more = {}) => prompt(id, text, { outputVariable: name, ...more });

test("a step starts as soon as what it reads is ready, wherever it stands", async () => {
  const { models, inFlight, answer } = heldModel();
  const steps = [
    writing("slow", "slow", "x"),
    writing("reader", "read {{x}}"),
    writing("quick", "quick", "x"),
    writing("skipped", "never", "x", { when: "false" }),
    writing("next", "next {{x}}"),
    prompt("end", "{{reader}} {{next}}"),
  ];
  const result = run(agent(steps), { models }, { parallel: 4 });
  await inFlight("quick", "slow");
  answer("quick");
  await inFlight("next QUICK", "slow");
  answer("next QUICK", "n");
  answer("slow");
  await inFlight("read SLOW");
  answer("read SLOW", "r");
  await inFlight("r n");
  answer("r n");
  expect((await result).output).toBe("R N");
});

test("no more steps run at once than asked, and a resume remembers how many", async () => {
  const { models, inFlight, answer } = heldModel();
  const subject = await rig({ models });
  const failed = subject.start(agent([..."abcd"].map((id) => prompt(id, id))), { parallel: 2 });
  await inFlight("a", "b");
  answer("a", Promise.reject(new Error("down")));
  await until(async () => (await subject.events()).some(({ type }) => type === "step.failed"));
  answer("b");
  expect((await failed).status).toBe("failed");

  const resumed = subject.resume();
  await inFlight("a", "c");
  answer("a");
  await inFlight("c", "d");
  answer("c");
  answer("d");
  expect((await resumed).output).toBe("D");
});

test("when one of four calls fails, the other three are kept and not paid for again", async () => {
  const { models, inFlight, answer } = heldModel();
  const subject = await rig({ models });
  const failed = subject.start(agent([..."abcd"].map((id) => prompt(id, id, { includeInFinalOutput: true }))), {
    parallel: 4,
  });
  await inFlight(..."abcd");
  answer("b", Promise.reject(new Error("down")));
  for (const text of "acd") answer(text);
  expect((await failed).error.message).toBe('step "b": down');
  const resumed = subject.resume();
  await inFlight("b");
  answer("b");
  expect(await resumed).toMatchObject({ output: [..."ABCD"], usage: { totalTokens: 40 } });
});

test("nothing acts outside while an earlier step could still fail, and nothing passes an approval", async () => {
  using server = hookServer();
  const models = scriptedModel((text) =>
    text === "fail" ? Bun.sleep(50).then(() => Promise.reject(new Error("down"))) : text,
  );
  await run(
    agent([prompt("a", "fail"), webhook("w", server.url), prompt("b", "overtakes")]),
    { models },
    { parallel: 4 },
  );
  await run(
    agent([approval("ask"), prompt("a", "unapproved"), webhook("w", server.url, { method: "GET" })]),
    { models },
    { parallel: 4 },
  );
  expect([models.prompts, server.requests]).toEqual([["fail", "overtakes"], []]);
});

test("a code step gets every earlier result, and does not keep the steps before it from overlapping", async () => {
  const { models, inFlight, answer } = heldModel();
  const sandbox = { execute: async ({ variables }) => ({ exitCode: 0, output: variables }) };
  const steps = [writing("a", "a"), writing("b", "b"), { id: "c", type: "code", language: "python", code: "" }];
  const result = run(agent(steps), { models, sandbox }, { parallel: 4 });
  await inFlight("a", "b");
  answer("b");
  answer("a");
  expect(JSON.stringify((await result).output)).toBe('{"a":"A","b":"B"}');
});

test("iterations overlap up to their concurrency, and give their results in order", async () => {
  const { models, inFlight, answer } = heldModel();
  const result = run(
    agent([loop("l", { source: "xs", concurrency: 2 }, [prompt("p", "{{item}}")])], { variables: { xs: [..."abc"] } }),
    { models },
  );
  await inFlight("a", "b");
  answer("b");
  await inFlight("a", "c");
  answer("c");
  answer("a");
  expect((await result).output).toEqual([..."ABC"]);
});

test("under a token budget, calls overlap only as far as their worst cases fit", async () => {
  const { models, inFlight, answer } = heldModel();
  const subject = await rig({ models });
  const steps = [..."abcd"].map((id) => prompt(id, id, { maxOutputTokens: 1000 }));
  const paused = subject.start(agent(steps), { parallel: 4, maxTotalTokens: 2000 });
  const costly = { text: "", usage: { totalTokens: 1000 } };
  await inFlight("a", "b");
  answer("a", costly);
  answer("b", costly);
  expect(await paused).toMatchObject({ pause: { reason: "token-budget" }, usage: { totalTokens: 2000 } });
  expect((await subject.resume()).status).toBe("suspended");

  const resumed = subject.resume({ maxTotalTokens: 9000 });
  await inFlight("c", "d");
  answer("c");
  answer("d");
  expect((await resumed).usage.totalTokens).toBe(2020);
});

test("under a token budget, a call that reports no usage fails the run whatever onError says", async () => {
  const models = scriptedModel(() => ({ text: "", usage: undefined }));
  const manifest = agent([prompt("a", ""), prompt("b", "")], { policies: { onError: "continue" } });
  expect((await run(manifest, { models }, { maxTotalTokens: 99 })).error.code).toBe("usage_unknown");
  expect(models.prompts).toHaveLength(1);
});
