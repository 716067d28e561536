// Real processes racing for one budget, and being killed.
import { describe, expect, test } from "bun:test";
import { seededRandom } from "../support/sandbox.ts";
import { governed } from "./support.ts";

const range = (count) => Array.from({ length: count }, (_, index) => index);
const linesOf = (box, name) => (box.exists(name) ? box.read(name).split("\n").filter(Boolean) : []);
const LOG = 'echo "$AGENT_RUNTIME_EFFECT_ID" >> ran';

describe.concurrent("racing processes", () => {
  test.each([
    [3, 10],
    [1, 31],
  ])("32 that each ask %d of 31 admit exactly %d", async (charge, fitting) => {
    const box = await governed("--budget mail=31");
    const results = await Promise.all(range(32).map((n) => box.exec(`e${n} --charge mail=${charge}`, LOG)));
    expect(results.map(({ code }) => code).sort()).toEqual(range(32).map((n) => (n < fitting ? 0 : 3)));
    expect(linesOf(box, "ran")).toHaveLength(fitting);
    expect((await box.status()).budgets.mail).toMatchObject({ spent: charge * fitting, held: 0 });
  });

  test("one effect ID runs once", async () => {
    const box = await governed();
    const results = await Promise.all(range(8).map(() => box.exec("once", LOG)));
    expect(results.filter(({ code }) => code !== 0 && code !== 3)).toEqual([]);
    expect(linesOf(box, "ran")).toEqual(["once"]);
  });

  test("init, budget and suspend lose no race, and leave the agent suspended", async () => {
    const box = await governed("--budget mail=1");
    const lines = ["init new", "init new", "init new", "budget coder mail=2", "suspend coder", "budget coder mail=3"];
    const results = await Promise.all(lines.map((line) => box.gov(line)));
    expect(results.map(({ code }) => code)).toEqual(lines.map(() => 0));
    expect((await box.gov("status")).json).toMatchObject([{ status: "suspended" }, { status: "active", revision: 3 }]);
  });
});

test("SIGKILLs at random moments pass no cap, repeat no effect and keep the totals equal to the receipts", async () => {
  const box = await governed("--budget mail=70");
  const random = seededRandom(7);
  const start = (n) => box.start(box.execArgs(`e${n} --charge mail=2`, LOG));
  await Promise.all(
    range(3).map(async (worker) => {
      // Each worker seeks the delay at which half of its processes die, so the kills fall on the work at any speed.
      for (let n = worker, delayMs = 20; n < 90; n += 3) {
        const child = start(n);
        await Promise.race([child.done, Bun.sleep(delayMs * (0.5 + random()))]);
        child.kill("SIGKILL");
        delayMs *= (await child.done).code === 137 ? 1.15 : 0.8;
        if (n % 2 === 0) await start(n).done;
      }
    }),
  );

  const [receipts, { mail }] = [await box.effects(), (await box.status()).budgets];
  const idsOf = (state) => receipts.filter((receipt) => receipt.state === state).map(({ effectId }) => effectId);
  const ran = linesOf(box, "ran");
  expect(new Set(ran).size).toBe(ran.length);
  expect(ran).toEqual(expect.arrayContaining(idsOf("succeeded")));
  expect([...idsOf("succeeded"), ...idsOf("indeterminate")]).toEqual(expect.arrayContaining(ran));
  expect(mail).toMatchObject({ spent: 2 * idsOf("succeeded").length, held: 2 * idsOf("indeterminate").length });
  expect(mail.spent + mail.held).toBe(70);
});
