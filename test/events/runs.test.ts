import { describe, expect, test } from "bun:test";
import { Emitter, MemorySink, observe, openRuntime } from "../../src/index.ts";
import { agent, approval, never, prompt, scriptedModel } from "../run/support.ts";
import { modelMock } from "../support/model-mock.ts";
import { sandbox, until } from "../support/sandbox.ts";
import { MANIFEST, taskBox } from "../task/setup.ts";
import { EVENTS, eventsIn } from "./support.ts";

const START = ["run", "start", "agent.json", "--run-id", "r", ...EVENTS];

function runBox(mock, steps) {
  const box = sandbox({ "agent-runtime.config.json": mock.config, "agent.json": agent(steps) });
  Object.assign(box.env, mock.env);
  return box;
}

async function storedIds(box) {
  const { stdout } = await box.ok(["run", "events", "r"]);
  return stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).id);
}

describe.concurrent("run commands with --events", () => {
  test("the file holds every event, with token counts and without content", async () => {
    using mock = modelMock((_, index) => (index === 0 ? "Private reply" : { status: 400, message: "Private error" }));
    const box = runBox(mock, [prompt("a", "Private prompt"), prompt("b", "Private prompt")]);
    expect((await box.run([...START, "--format", "ndjson"])).stdout).toContain("Private error");
    expect(eventsIn(box).map(({ id }) => id)).toEqual(await storedIds(box));
    expect(eventsIn(box).find(({ type }) => type === "model.usage").data.usage).toMatchObject({ totalTokens: 15 });
    expect(eventsIn(box).at(-1).data).toEqual({ error: { code: "model_failed" } });
    expect(box.read("events.jsonl")).not.toContain("Private");
  });

  test("a kill and an answer from elsewhere leave no gap once the run is resumed", async () => {
    using mock = modelMock((_, index) => (index === 1 ? never() : "ok"));
    const box = runBox(mock, [prompt("a", "x"), prompt("b", "y"), approval("ask")]);
    const child = box.start(START);
    await until(() => mock.requests.length === 2 && eventsIn(box).length > 0);
    child.kill("SIGKILL");
    await child.done;
    await box.sh("sed -i.bak '2,$d' events.jsonl");
    await box.run(START);
    await box.ok(["run", "approve", "r"]);
    await box.ok(["run", "resume", "r", ...EVENTS]);
    expect(eventsIn(box).map(({ id }) => id)).toEqual(await storedIds(box));
  });
});

test("the library observes Tasks, Goals and Runs through one emitter", async () => {
  const box = taskBox();
  await using runtime = await openRuntime({ store: box.store, env: box.env, models: scriptedModel() });
  const sink = new MemorySink();
  const observed = await observe({ emitter: new Emitter({ sinks: [sink] }) }, async () => {
    await runtime.runTask(MANIFEST, { workspace: box.dir });
    const items = [{ id: "a", acceptance: "A" }];
    await runtime.goal(box.path("goal.json")).init({ id: "g", intent: "G", items, workspace: box.dir });
    await runtime.run(agent([prompt("a", "x")]));
    await runtime.runTask({ ...MANIFEST, id: "Not valid" });
  });
  expect(observed.error.code).toBe("invalid_manifest");
  const kinds = sink.events().map(({ kind, type }) => kind ?? type);
  expect(kinds.slice(0, 5)).toEqual([
    "task.validated",
    "task.started",
    "task.completed",
    "goal.created",
    "run.started",
  ]);
  expect(kinds.slice(-2)).toEqual(["run.completed", "task.failed"]);
});
