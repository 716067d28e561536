// The compiled binary, real servers and SIGKILL.
import { describe, expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { argumentsOf, familyOf } from "../../src/process/family.ts";
import { agent, approval, hookServer, loop, never, prompt, webhook } from "../run/support.ts";
import { code, NO_BUBBLEWRAP } from "../sandbox/support.ts";
import { modelMock } from "../support/model-mock.ts";
import { isAlive, sandbox, until } from "../support/sandbox.ts";
import { EVERYTHING_COMMAND, LEDGER_COMMAND, stdio } from "./support.ts";

const START = ["run", "start", "a.json", "--run-id=r"];
const ledger = stdio(LEDGER_COMMAND, ["look", "write", "upsert"], { readTools: ["look"], idempotentTools: ["upsert"] });

/** Given "TOOL JSON", calls that tool, then answers with the text of its result. */
function toolUser({ prompt, body }) {
  const [, name, input] = /^(\S+) (.*)/s.exec(prompt);
  const result = body.messages.find(({ role }) => role === "tool");
  return result?.content ?? { toolCalls: [{ name, input: JSON.parse(input) }] };
}

const use = (id, tool, input, more) => prompt(id, `${tool} ${JSON.stringify(input)} `, { tools: [tool], ...more });

function project(mock, connections, steps, more = {}) {
  const models = { default: { provider: "groq", model: "llama-3.3-70b-versatile" } };
  const bindings = Object.keys(connections).map((ref) => ({ ref }));
  const box = sandbox({
    "agent-runtime.config.json": { ...mock.config, models, connections, ...more },
    "a.json": agent(steps, { connections: bindings, variables: { rows: ["a", "b"], columns: ["1", "2", "3"] } }),
    "calls.log": "",
  });
  Object.assign(box.env, mock.env);
  const calls = () =>
    box
      .read("calls.log")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  /** Kills the run once `reached` holds, and sees that nothing it started is left. */
  async function killWhen(args, reached) {
    const run = box.start(args);
    await until(() => reached(run.pid));
    const { processes } = familyOf(run.pid, 1000);
    run.kill("SIGKILL");
    await run.done;
    await until(() => !processes.some(isAlive));
  }
  async function killDuring(args, tool, item) {
    box.write(`hold-${tool}-${item}`, "");
    await killWhen(args, () => calls().some((call) => call.tool === tool && call.item === item));
    rmSync(box.path(`hold-${tool}-${item}`));
  }
  return { ...box, calls, killWhen, killDuring };
}

describe.concurrent("a run killed in a tool call of a nested loop", () => {
  async function killed(mock, tool) {
    const inner = loop("columns", { source: "columns" }, [use("p", `ledger__${tool}`, { item: "{{row}}{{item}}" })]);
    const box = project(mock, { ledger }, [loop("rows", { source: "rows", itemVariable: "row" }, [inner])]);
    await box.killDuring(START, tool, "b2");
    return {
      ...box,
      items: () =>
        box
          .calls()
          .map(({ item }) => item)
          .join(" "),
    };
  }

  test.each(["look", "upsert"])("repeats only that call of %s, under the same key", async (tool) => {
    using mock = modelMock(toolUser);
    const box = await killed(mock, tool);
    expect((await box.ok(START)).json.output[1]).toEqual([`${tool} b1`, `${tool} b2`, `${tool} b3`]);
    expect(box.items()).toBe("a1 a2 a3 b1 b2 b2 b3");
    expect(new Set(box.calls().map(({ key }) => key)).size).toBe(6);
    expect(mock.requests).toHaveLength(12);
  });

  test.each([
    ["--applied", "a1 a2 a3 b1 b2 b3"],
    ["--retry", "a1 a2 a3 b1 b2 b2 b3"],
  ])("pauses on any other, until resolved with %s", async (flag, items) => {
    using mock = modelMock(toolUser);
    const box = await killed(mock, "write");
    expect((await box.run(START)).json).toMatchObject({ reason: "unknown_effect", stepKey: "rows[1]/columns[1]/p" });
    await box.ok(["run", "resolve", "r", flag]);
    await box.ok(START);
    expect(box.items()).toBe(items);
    expect(new Set(box.calls().map(({ key }) => key)).size).toBe(6);
  });
});

test.concurrent("--applied settles the hold of the last try alone, and --retry refunds nothing", async () => {
  using mock = modelMock(toolUser);
  const box = project(mock, { ledger }, [use("a", "ledger__write", { item: "x" })]);
  await box.ok(["governance", "init", "clerk"]);
  const start = [...START, "--agent=clerk"];
  for (const flag of ["--retry", "--applied"]) {
    box.write("calls.log", "");
    await box.killDuring(start, "write", "x");
    await box.run(start);
    await box.ok(["run", "resolve", "r", flag]);
  }
  const effects = (await box.ok(["governance", "effects", "clerk"])).json.filter(({ tool }) => tool !== "model");
  expect(effects.map(({ state }) => state)).toEqual(["indeterminate", "succeeded"]);
});

test.concurrent("an agent's allowlist stops a tool call before it is sent", async () => {
  using mock = modelMock(toolUser);
  const box = project(mock, { ledger }, [
    use("a", "ledger__look", { item: "x" }),
    use("b", "ledger__write", { item: "y" }),
  ]);
  await box.ok(["governance", "init", "reader", "--operations", "generate,read"]);
  expect((await box.run([...START, "--agent=reader"])).error.message).toContain('operation "write" is denied');
  expect(box.calls().map(({ tool }) => tool)).toEqual(["look"]);
});

test
  .skipIf(NO_BUBBLEWRAP)
  .concurrent("a governed run killed at each stage applies every outside effect once", async () => {
    let stalled = true;
    using mock = modelMock((request) => (stalled ? never() : toolUser(request)));
    using hook = hookServer(() => (stalled ? never() : { ok: true }));
    const compute = `import json, os, re, time
total = int(re.findall(r"\\d+", json.load(open("variables.json"))["found"])[-1]) * 2
open("output/total.txt", "w").write(str(total))
time.sleep(1)
print(total, end="")`;
    const box = project(
      mock,
      {
        web: stdio(EVERYTHING_COMMAND, ["get-sum"], { mode: "read", readTools: ["get-sum"] }),
        ledger: { ...ledger, charges: { write: { credits: 3 } } },
      },
      [
        use("research", "web__get-sum", { a: 20, b: 1 }, { outputVariable: "found" }),
        use("check", "ledger__look", { item: "prices" }),
        use("note", "ledger__write", { item: "finding" }),
        code("compute", "python", compute, { outputVariable: "total", includeInFinalOutput: true }),
        approval("review"),
        webhook("post", hook.url, { body: { total: "{{total}}" } }),
      ],
      { sandbox: { charges: { credits: 1 } } },
    );
    await box.ok(["governance", "init", "analyst", "--budget", "usd=1", "--budget", "credits=10"]);
    const start = [...START, "--agent=analyst"];
    async function pausesOn(reason, stepKey, ...answer) {
      expect((await box.run(start)).json).toMatchObject({ reason, stepKey });
      await box.ok(["run", ...answer, "r"]);
    }

    await box.killWhen(start, () => mock.requests.length > 0);
    stalled = false;
    await box.killDuring(start, "look", "prices");
    await box.killDuring(start, "write", "finding");
    await pausesOn("unknown_effect", "note", "resolve", "--applied");
    await box.killWhen(start, (pid) => familyOf(pid, 1000).processes.some((one) => argumentsOf(one)[1] === "main.py"));
    await pausesOn("approval", "review", "approve");
    stalled = true;
    await box.killWhen(start, () => hook.requests.length > 0);
    await pausesOn("unknown_effect", "post", "resolve", "--applied");

    expect((await box.ok(start)).json).toMatchObject({
      status: "completed",
      output: "42",
      artifacts: [{ name: "total.txt" }],
    });
    expect(box.calls().map(({ tool }) => tool)).toEqual(["look", "look", "write"]);
    expect(hook.requests.map(({ body }) => body)).toEqual(['{"total":"42"}']);
    expect(mock.requests).toHaveLength(7);
    const effects = (await box.ok(["governance", "effects", "analyst"])).json.filter(({ tool }) => tool !== "model");
    // What was resolved as applied is charged, and so is what could change nothing.
    expect(
      effects.map(({ tool, operation, state, charges }) => `${tool} ${operation} ${state} ${charges.credits}`),
    ).toEqual([
      "mcp:web/get-sum read succeeded 0",
      "mcp:ledger/look read succeeded 0",
      "mcp:ledger/look read succeeded 0",
      "mcp:ledger/write write succeeded 3",
      "code run succeeded 1",
      "code run succeeded 1",
      "webhook send succeeded 0",
    ]);
  });
