import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { seededRandom } from "../support/sandbox.ts";
import { goalTools, INIT } from "./setup.ts";

const WRITERS = 8;
const KILLS = 200;
const JOURNALS = ["a.json", "b.json"];

test("200 SIGKILLs across 8 writers lose no acknowledged write and leave every journal loadable", async () => {
  const box = goalTools();
  await Promise.all(JOURNALS.map((journal) => box.goal(...INIT, "--journal", journal, "--acceptance", "first=x")));
  const random = seededRandom(7);
  const acknowledged = new Map(JOURNALS.map((journal) => [journal, ["first"]]));
  let kills = 0;
  // Follows how long a write takes here and now, so that kills fall all over one and some writes get through.
  let lifetimeMs = 50;

  async function write(writer) {
    const journal = JOURNALS[writer % JOURNALS.length];
    for (let n = 0; kills < KILLS; n++) {
      const id = `w${writer}-${n}`;
      const child = box.start(["goal", ...box.addArgs(id), "--journal", journal]);
      const timer = setTimeout(() => child.kill("SIGKILL"), lifetimeMs * (0.3 + random()));
      const { code, stderr } = await child.done;
      clearTimeout(timer);
      expect([[0, 137].includes(code), stderr]).toEqual([true, ""]);
      lifetimeMs *= code === 0 ? 0.95 : 1.05;
      if (code === 0) acknowledged.get(journal).push(id);
      else kills++;
      expect(JSON.parse(box.read(journal)).goal.id).toBe("ship");
    }
  }
  await Promise.all(Array.from({ length: WRITERS }, (_, writer) => write(writer)));

  for (const [journal, ids] of acknowledged) {
    const status = await box.ok(["goal", "status", "--journal", journal]);
    const { revision, goal } = status.json;
    expect(status.stderr).toBe("");
    expect(ids.length).toBeGreaterThan(10);
    expect(goal.acceptance.map(({ id }) => id)).toEqual(expect.arrayContaining(ids));
    expect(revision).toBe(goal.acceptance.length);
    expect(await box.goal("history", "--journal", journal, "--revision", `${revision}`)).toEqual(status.json);
  }
  expect(readdirSync(box.dir).sort()).toEqual(["a.json", "a.json.lock", "b.json", "b.json.lock"]);
}, 120_000);

test("readers that race with writers never see a conflict", async () => {
  const box = goalTools();
  await box.goal(...INIT, "--acceptance", "first=x");
  const writers = Array.from({ length: 12 }, (_, n) => box.goal(...box.addArgs(`item${n}`)));
  const readers = Array.from({ length: 24 }, () => box.try("status"));
  await Promise.all(writers);
  for (const { code, stderr } of await Promise.all(readers)) expect([code, stderr]).toEqual([0, ""]);
  expect(box.journal().goal.acceptance).toHaveLength(13);
});
