import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { until } from "../support/sandbox.ts";
import { JOURNAL, plainGoal } from "./setup.ts";

test.if(Bun.which("flock") !== null)(
  "a write waits for flock, but not for ever, and reading does not wait",
  async () => {
    const box = await plainGoal();
    const holder = box.sh(`flock ${JOURNAL}.lock sh -c 'touch held; while [ -e held ]; do sleep 0.2; done'`);
    await until(() => box.exists("held"));
    const writer = box.refused(...box.addArgs("more"));
    expect((await box.goal("status")).revision).toBe(1);
    expect(await writer).toEqual({ error: "journal_io", message: expect.stringContaining("has held") });
    rmSync(box.path("held"));
    await holder;
  },
);
