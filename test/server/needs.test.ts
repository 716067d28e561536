import { describe, expect, test } from "bun:test";
import { openRuntime } from "../../src/index.ts";
import { checkedGoal } from "../goal/setup.ts";
import { governed } from "../governance/support.ts";
import { ASK, drive, FIX, listed, payments, START } from "../jobs/setup.ts";
import { agent, approval, webhook } from "../run/support.ts";
import { sandbox, until } from "../support/sandbox.ts";
import { served, tokenFor } from "./support.ts";

const idsIn = ({ json }) => json.map(({ id }) => id);

describe.concurrent("needs", () => {
  test("are the same for the command, the API and the library, and a dismissed one is back when it stops anew", async () => {
    const box = payments();
    box.write("bad.json", agent([webhook("post", "http://127.0.0.1:1/", { method: "GET", retries: 0 })]));
    expect((await box.ok(["needs"])).json).toEqual([]);
    await box.run(START);
    for (const id of ["x", "y"]) await box.run(["run", "start", "bad.json", "--run-id", id]);
    await using server = await served(box);
    await using runtime = await openRuntime({ store: box.store, env: box.env });
    const listing = await box.ok(["needs"]);
    expect(idsIn(listing)).toEqual(["run/r", "run/y", "run/x"]);
    expect(await server.data("/needs?limit=2")).toEqual({ needs: listing.json.slice(0, 2), total: 3 });
    expect(idsIn({ json: await runtime.needs() })).toEqual(idsIn(listing));

    expect((await server.call("/needs/run%2Fr/dismiss", { body: { attempt: 7 } })).status).toBe(409);
    expect(idsIn(await box.ok(["needs", "--dismiss", "run/r", "--dismiss-failed"]))).toEqual([]);
    await box.paste(listing.json[0].commands[0].line);
    expect((await box.ok(["needs"])).json).toMatchObject([{ id: "run/r", message: "Pay 50000?" }]);
  });

  test("a run's question is listed although other needs would fill the list", async () => {
    const box = await governed("--budget calls=5");
    await box.gov("exec coder --effect-id mail -- false");
    box.write("ask.json", agent([approval("ask")]));
    await box.run(["run", "start", "ask.json", "--run-id", "r"]);
    await using server = await served(box);
    expect(await server.data("/needs?limit=1")).toMatchObject({ needs: [{ id: "run/r" }], total: 2 });
  });

  test("a goal's question comes before a later pause, and those left out are counted", async () => {
    const box = await checkedGoal();
    await drive(box, ASK);
    await box.ok([
      "goal",
      "init",
      "--journal",
      "later.json",
      "--id",
      "later",
      "--intent",
      "Later",
      "--acceptance",
      "a=A",
    ]);
    await box.run(["goal", "drive", "--journal", "later.json", "--trust-claims", "--max-turns", "1", "--", "true"]);
    await using server = await served(box);
    const { json: all } = await box.ok(["needs"]);
    expect(all.map(({ reason }) => reason)).toEqual(["blocked", "max_turns"]);
    expect(await server.data("/needs?limit=1")).toEqual({ needs: [all[0]], total: 2 });
  });

  test("an unknown effect comes with a whole command for each outcome, and cannot be dismissed", async () => {
    const box = await governed("--budget calls=5");
    await box.gov("exec coder --effect-id mail -- false");
    const [{ id, commands }] = (await box.ok(["needs"])).json;
    expect((await box.run(["needs", "--dismiss", id])).error.error).toBe("conflict");
    expect((await box.paste(commands[1].line)).json.state).toBe("not_applied");
    expect((await box.ok(["needs"])).json).toEqual([]);
  });

  test("of another tenant are not shown", async () => {
    const box = await checkedGoal();
    box.write("ask.json", agent([approval("ask")]));
    await Promise.all([drive(box, ASK), box.run(["run", "start", "ask.json", "--run-id", "r"])]);
    await using server = await served(box);
    const as = await tokenFor(box, "guest", ["--tenant", "other"]);
    expect((await server.call("/needs", { as })).data).toEqual({ needs: [], total: 0 });
    for (const { id } of (await server.data("/needs")).needs)
      expect((await server.call(`/needs/${encodeURIComponent(id)}`, { as })).status).toBe(404);
  });
});

test.concurrent("on a terminal, no code hides a part of what is to be approved", async () => {
  const hiding = (text) => `\x1b]0;${text}\x07`;
  const ask = approval("ask", { prompt: `Pay 5${hiding(" million")}?`, value: `To Ann${hiding(" and Bob")}` });
  const box = sandbox({ "a.json": agent([ask]) });
  await box.run(START);
  const screenOf = async (...args) => (await box.onTerminal(args).done).screen;
  expect(await screenOf("needs")).toMatch(/million.*To read its draft:.*run status r/s);
  expect(await screenOf("run", "status", "r")).toMatch(/million.*and Bob/s);
});

describe.concurrent("acting on a goal over HTTP", () => {
  test("a drive whose program the server lacks is refused at once", async () => {
    const box = await checkedGoal();
    box.write("../bin/coder", `#!/bin/sh\n${ASK}`);
    await box.run(["goal", "drive", "--", "coder"], { env: { PATH: `${box.path("../bin")}:${box.env.PATH}` } });
    box.write("edited", "");
    await using server = await served(box);
    const { status, message } = await server.call(`/goals/${(await listed(box)).key}/drive`, { body: {} });
    expect([status, message]).toEqual([400, expect.stringContaining("coder")]);
  });

  test("is refused to others, to a request that names a command, and once the drive has moved on", async () => {
    const box = await checkedGoal();
    await box.ok(["governance", "init", "coder"]);
    await drive(box, ASK, "--agent", "coder");
    await using server = await served(box);
    const [{ key }] = await server.data("/goals");
    const as = await tokenFor(box, "guest");
    const goal = { drive: {}, accept: {}, rollback: { turn: 1 } };
    const requests = [
      ...Object.entries(goal).map(([verb, body]) => [`/goals/${key}/${verb}`, body]),
      ["/agents/coder/budgets", { caps: { usd: 9 } }],
      [`/needs/drive%2F${key}/dismiss`, {}],
    ];
    const statusOf = async (path, options) => [path, (await server.call(path, options)).status];
    for (const [path, body] of requests) expect(await statusOf(path, { as, body })).toEqual([path, 403]);
    for (const [path, body] of requests.slice(0, 3))
      expect(await statusOf(path, { body: { ...body, attempt: 9 } })).toEqual([path, 409]);
    for (const name of ["command", "client", "manifest", "notify", "setup", "env", "hiddenChecks"])
      expect((await server.call(`/goals/${key}/drive`, { body: { [name]: ["id"] } })).message).toContain("unknown key");
    await box.ok(["governance", "suspend", "coder"]);
    expect((await server.call("/agents/coder/activate", { as, body: {} })).status).toBe(403);
  });

  test("a drive needs its variables in the server, and is left resumable when that stops", async () => {
    const box = await checkedGoal();
    await drive(
      box,
      `grep -q Wait || { ${ASK} exit; }; until [ -e go ]; do sleep 0.1; done; ${FIX}`,
      "--env",
      "REGION",
    );
    await box.goal("tell", "Wait");
    const { key } = await listed(box);
    await using without = await served(box);
    expect((await without.call(`/goals/${key}/drive`, { body: {} })).message).toContain("needs REGION");
    await using server = await served(box, [], { REGION: "eu-west" });
    box.write("edited", "");
    expect(await server.data(`/goals/${key}/drive`, {})).toMatchObject({
      driving: true,
      warnings: expect.arrayContaining([{ code: "workspace_changed", message: expect.stringContaining("edited") }]),
    });
    await until(async () => (await listed(box)).stage?.kind === "turn");
    await server.stop();
    const { reason, next } = (await listed(box)).paused;
    box.write("go", "");
    expect([reason, (await box.paste(next)).json.status]).toEqual(["interrupted", "completed"]);
  });
});
