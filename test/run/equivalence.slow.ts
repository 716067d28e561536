import { afterAll, beforeAll, expect, setSystemTime, test } from "bun:test";
import * as fc from "fast-check";
import { ON_POSTGRES } from "../support/sandbox.ts";
import { manifests, withConcurrency, world } from "./random-manifests.ts";
import { checked, killedAfter, rig } from "./support.ts";

// An approval's output holds the time, which later prompts read.
beforeAll(() => setSystemTime(new Date("2030-01-01")));
afterAll(() => setSystemTime());

/** Each case makes several stores, which takes far longer on a server. */
const SHARE = ON_POSTGRES ? 0.1 : 1;

const essence = ({ status, output, error }) => JSON.stringify({ status, output, error });

test("parallel equals sequential", async () => {
  let reordered = 0;
  const property = fc.asyncProperty(manifests, fc.nat(), async (manifest, seed) => {
    const [inOrder, parallel, concurrent] = await Promise.all([0, 1, 2].map(() => rig(world(seed))));
    const expected = essence(await inOrder.start(await checked(manifest)));
    expect(essence(await parallel.start(manifest, { parallel: 4 }))).toBe(expected);
    expect(parallel.actions).toEqual(inOrder.actions);
    expect(essence(await concurrent.start(await withConcurrency(manifest), { parallel: 2 }))).toBe(expected);
    if (parallel.models.prompts.join() !== inOrder.models.prompts.join()) reordered++;
  });
  await fc.assert(property, { numRuns: 150 * SHARE });
  expect(reordered).toBeGreaterThan(30 * SHARE);
});

async function diesAfter(commits, subject, request) {
  const engine = killedAfter(commits, subject);
  try {
    await engine.result(await engine.submit({ runId: "r", ...request }));
    return false;
  } catch (error) {
    expect(error.message).toBe("killed");
    return true;
  }
}

async function endings(subject) {
  const events = await subject.events();
  return events
    .filter(({ type }) => /completed|skipped|met/.test(type))
    .map(({ type, stepKey }) => `${type} ${stepKey}`);
}

test("killed at any commit and resumed equals uninterrupted", async () => {
  let kills = 0;
  const property = fc.asyncProperty(manifests, fc.nat(), fc.boolean(), async (manifest, seed, parallel) => {
    const whole = await rig(world(seed));
    const expected = await whole.start(await checked(manifest));
    const request = parallel ? { manifest: await withConcurrency(manifest), parallel: 3 } : { manifest };
    for (let commits = 0; ; commits++, kills++) {
      const subject = await rig(world(seed));
      if (!(await diesAfter(commits, subject, request))) return;
      const callsBefore = subject.models.prompts.length;
      const recorded = (await endings(subject)).filter((line) => line.startsWith("model.completed")).length;
      const actual = await subject.resume();
      expect(essence(actual)).toBe(essence(expected));
      if (parallel) continue;
      expect(actual.usage).toEqual(expected.usage);
      expect([...new Set(subject.actions)]).toEqual(whole.actions);
      expect(subject.keys.size).toBe(whole.keys.size);
      expect(await endings(subject)).toEqual(await endings(whole));
      expect(subject.models.prompts.length - callsBefore).toBeLessThanOrEqual(whole.models.prompts.length - recorded);
    }
  });
  await fc.assert(property, { numRuns: 40 * SHARE });
  expect(kills).toBeGreaterThan(200 * SHARE);
});
