import { describe, expect, test } from "bun:test";
import { readdirSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { argumentsOf, childrenOf } from "../../src/process/family.ts";
import { runTask } from "../../src/task/run.ts";
import { commandTask } from "../../src/task/task.ts";
import { PaidTime } from "../../src/task/time.ts";
import { BINARY, isAlive, ON_POSTGRES, sandbox, until } from "../support/sandbox.ts";
import { activeAgent, governed, withClock } from "./support.ts";

const RUN = ["task", "run", "--agent", "coder"];
const HANG = "sleep 600 & echo $! > pid; wait";

function manifest(script) {
  const task = { schema_version: "v1alpha1", id: "job", instructions: ["AGENTS.md"], acceptance: { exit_codes: [0] } };
  return { ...task, command: ["sh", "-c", script], env: ["PATH", "AGENT_RUNTIME_STORE"] };
}

const withTask = (flags, script) => governed(flags, { "AGENTS.md": "Work.", "agent.json": manifest(script) });
const pidIn = async (box) => Number(await until(() => box.exists("pid") && box.read("pid")));

describe.concurrent("task run --agent", () => {
  test("a Task costs a call and its time whether or not it is accepted, until the cap", async () => {
    const box = await withTask("--budget calls=2 --budget seconds=1000 --budget mail=1", "echo x >> ran; test -e ok");
    expect((await box.run(RUN)).error.error).toBe("not_accepted");
    box.write("ok", "");
    const accepted = await box.ok(RUN);
    expect(await box.run(RUN)).toMatchObject({ code: 3, stdout: "" });
    expect(box.read("ran")).toBe("x\nx\n");
    const seconds = Math.max(1, Math.ceil(accepted.json.duration_ms / 1000));
    expect(await box.effects()).toMatchObject([
      { state: "succeeded", tool: "task" },
      { state: "succeeded", quote: { seconds: 30 }, charges: { calls: 1, seconds, mail: 0 } },
    ]);
  });

  test("its timeout is shortened to the seconds that remain, and using them all is no overrun", async () => {
    const box = await withTask("--budget seconds=1", HANG);
    expect((await box.run(RUN)).json).toMatchObject({ timed_out: true, rejection: expect.stringContaining("budget") });
    expect(await box.status()).toMatchObject({ status: "active", budgets: { seconds: { spent: 1, held: 0 } } });
    expect((await box.run(RUN)).code).toBe(3);
  });

  test.each([
    ["suspension", 3, (box) => box.gov("suspend coder")],
    ["SIGINT", 130, (_, child) => child.kill("SIGINT")],
  ])("%s ends its process group, and it settles at what it took", async (_, code, stop) => {
    const box = await withTask("--budget seconds=1000", HANG);
    const child = box.start(RUN);
    const pid = await pidIn(box);
    await stop(box, child);
    const result = await child.done;
    expect([result.code, result.json, isAlive(pid)]).toMatchObject([code, { cancelled: true, accepted: false }, false]);
    const spent = Math.ceil(result.json.duration_ms / 1000);
    expect((await box.status()).budgets.seconds).toMatchObject({ spent, held: 0 });
  });

  test.skipIf(ON_POSTGRES)("after SIGKILL the next Task settles it, for as long as it lived", async () => {
    const box = await withTask("--budget seconds=300 --budget calls=9", HANG);
    const child = box.start(RUN);
    await pidIn(box);
    child.kill("SIGKILL");
    await child.done;
    const markers = () => readdirSync(box.state).filter((name) => name.includes("-died-"));
    const marker = join(box.state, await until(() => markers()[0]));
    await until(() => Bun.file(marker).size);
    const diedAt = new Date(Date.parse((await box.effects())[0].admittedAt) + 11_500);
    utimesSync(marker, diedAt, diedAt);

    box.write("agent.json", manifest("true"));
    await box.ok(RUN);
    expect((await box.effects())[0]).toMatchObject({ state: "succeeded", charges: { seconds: 12, calls: 1 } });
    expect(markers()).toEqual([]);
  });

  test("with no record of when it died, it is charged until it was found, and not refunded with the rest", async () => {
    const box = await withTask("--budget seconds=1000", `sleep 1; ${HANG}`);
    const child = box.start(RUN);
    await pidIn(box);
    // The lifeline cannot write where a link leads nowhere.
    const [{ grantId }] = await box.effects();
    symlinkSync("absent/marker", join(box.state, `state.db-died-${grantId}`));
    child.kill("SIGKILL");
    await child.done;
    expect((await box.gov("reconcile coder --all --outcome not_applied --proof none")).json).toEqual([]);
    const [{ charges, admittedAt, settledAt }] = await box.effects();
    expect(charges.seconds).toBeGreaterThanOrEqual(2);
    expect(charges.seconds).toBe(Math.ceil((Date.parse(settledAt) - Date.parse(admittedAt)) / 1000));
  });

  test("an unknown or suspended agent, a destination limit and another definition start nothing", async () => {
    const box = await withTask("--destinations example.com", "touch ran");
    await box.gov("init pinned --definition agent.json");
    await box.gov("init paused");
    await box.gov("suspend paused");
    box.write("other.json", manifest("touch ran; true"));
    for (const [flags, code] of [
      [["--agent", "nobody"], "not_found"],
      [["--agent", ""], "not_found"],
      [["--agent", "coder", "--store", "absent.db"], "not_found"],
      [["--agent", "paused"], "suspended"],
      [["--agent", "coder"], "destination_limit"],
      [["--agent", "pinned", "--manifest", "other.json"], "definition_mismatch"],
    ]) {
      expect((await box.run(["task", "run", ...flags])).error.error).toBe(code);
    }
    expect([box.exists("ran"), box.exists("absent.db")]).toEqual([false, false]);
    await box.ok(["task", "run", "--agent", "pinned"]);
  });

  test("a Task can read and suspend its agent, but loosen nothing", async () => {
    const loosening = [
      "init other",
      "budget coder calls=99",
      "activate coder",
      "apply coder --file operation.json",
      "token issue me",
    ].concat("token revoke me", "reconcile coder --all --outcome not_applied --proof x");
    const script = [...loosening, "status coder", "suspend coder"].map(
      (line) => `${BINARY} governance ${line} >> out 2>&1`,
    );
    const box = await withTask("--budget calls=1", script.join("; "));
    box.write("operation.json", { operationId: "o", expectedRevision: 3, command: { kind: "limits", ids: [] } });
    expect((await box.run(RUN)).code).toBe(3);
    const outputs = box.read("out").trim().split("\n");
    expect(outputs.slice(0, loosening.length).map((line) => JSON.parse(line).error)).toEqual(
      loosening.map(() => "owner_only"),
    );
    expect(await box.status()).toMatchObject({ status: "suspended", budgets: { calls: { limit: 1 } } });
  });
});

describe.concurrent("time is held in slices", () => {
  const timed = (flags, script, timeout) =>
    governed(flags, { "AGENTS.md": "Work.", "agent.json": { ...manifest(script), timeout } });

  test("so Tasks whose timeouts would not fit together all run, and each is renewed", async () => {
    const box = await timed("--budget seconds=40", "sleep 2.2", "30m");
    const results = await Promise.all(Array.from({ length: 5 }, () => box.run(RUN)));
    expect(results.map(({ code }) => code)).toEqual(Array(5).fill(0));
    for (const { quote, charges } of await box.effects())
      expect([quote.seconds, charges.seconds >= 3]).toEqual([2, true]);
  });

  test("and a Task waits for what another holds", async () => {
    const box = await timed("--budget seconds=2", "echo $$ > pid; sleep 0.4", "2s");
    const first = box.start(RUN);
    await pidIn(box);
    expect([(await box.run(RUN)).code, (await first.done).code]).toEqual([0, 0]);
  });

  test("and a Task ends when no more can be had", async () => {
    const box = await timed("--budget seconds=3", HANG, "30m");
    expect((await box.run(RUN)).json).toMatchObject({
      timed_out: true,
      rejection: expect.stringContaining("after 3s, all"),
    });
    expect(await box.status()).toMatchObject({ status: "active", budgets: { seconds: { spent: 3, held: 0 } } });
  });

  test.if(process.platform === "linux")(
    "and a Task stands still at its slice's end if the runtime alone is frozen",
    async () => {
      const box = await timed("--budget seconds=40", "echo $$ > pid; until [ -e woken ]; do sleep 0.05; done", "30m");
      const task = box.start(RUN);
      const pid = await pidIn(box);
      await until(() =>
        childrenOf(task.pid)
          .flatMap((child) => childrenOf(child))
          .some((timer) => argumentsOf(timer).join().includes("lifeline")),
      );
      process.kill(task.pid, "SIGSTOP");
      await until(() => /^State:\s*T/m.test(box.read(`/proc/${pid}/status`)), 10_000).finally(() => {
        box.write("woken", "");
        process.kill(task.pid, "SIGCONT");
      });
      expect((await task.done).json.accepted).toBe(true);
    },
  );

  test("and a renewal that is late, or fails, ends no Task", async () => {
    const { host } = await activeAgent({ seconds: 40 });
    const late = withClock(host.store, { at: Date.now() });
    let amendments = 0;
    late.amend = async (...args) => {
      if (++amendments === 2) await Bun.sleep(1300).then(() => Promise.reject(new Error("the store is away")));
      return host.store.amend(...args);
    };
    const { dir: cwd, env } = sandbox();
    const task = commandTask({ id: "nap", command: ["sleep", "2.4"], cwd, env, timeoutMs: 60_000 });
    const { result } = await runTask(task, { governor: { host: { ...host, store: late }, agentId: "coder" } });
    expect(result.accepted).toBe(true);
  });

  test("and a slice that passes before a renewal was asked for ends no Task", async () => {
    const hold = { charges: { seconds: 0.01 }, resize: async (sized) => Object.assign(hold.charges, sized({})) };
    const time = new PaidTime(hold, { timeoutMs: 60_000, capped: true });
    // The runtime stands still just as it has set the slice's end.
    time.start({ freezeIn: () => Bun.sleepSync(20), timeOut() {} });
    await until(() => time.ranOut || hold.charges.seconds > 1);
    await time.end();
    expect(time.ranOut).toBe(false);
  });

  test.each([
    ["its timeout", "1s", { timed_out: true }],
    ["its slice", "30m", { accepted: true }],
  ])("and being frozen past %s suspends no agent", async (_, timeout, result) => {
    const box = await timed("--budget seconds=40", "echo $$ > pid; until [ -e woken ]; do sleep 0.05; done", timeout);
    const task = box.start(RUN);
    const frozen = [task.pid, -(await pidIn(box))];
    for (const pid of frozen) process.kill(pid, "SIGSTOP");
    await Bun.sleep(2200);
    for (const pid of frozen.toReversed()) process.kill(pid, "SIGCONT");
    if (result.accepted) await Bun.sleep(400).then(() => box.write("woken", ""));
    expect((await task.done).json).toMatchObject(result);
    const { status, budgets } = await box.status();
    expect([status, budgets.seconds.spent <= Number.parseInt(timeout, 10)]).toEqual(["active", true]);
  });
});
