// What being observed costs.
import { statSync } from "node:fs";
import { Emitter, JsonlSink } from "../../src/index.ts";
import { CONTEXT, EVENTS } from "../events/support.ts";
import { BINARY } from "../support/sandbox.ts";
import { taskBox } from "../task/setup.ts";
import { median, report, timeProcess } from "./measure.ts";

const RUN = [BINARY, "task", "run"];
const LINES = 300_000;

const [plain, fresh, grown] = [taskBox(), taskBox(), taskBox()];
const emitter = new Emitter({ sinks: [new JsonlSink(grown.path("events.jsonl"))] });
for (let written = 0; written < LINES; written += 5000) {
  const drafts = Array.from({ length: 5000 }, (_, n) => ({
    kind: "task.validated",
    subject: `t${(written + n) % 50_000}`,
  }));
  await emitter.emit(CONTEXT, ...drafts);
}

const rounds = Array.from({ length: 41 }, () => [
  timeProcess(plain, RUN).ms,
  timeProcess(fresh, [...RUN, ...EVENTS]).ms,
  timeProcess(grown, [...RUN, ...EVENTS]).ms,
]);
const [plainMs, freshMs, grownMs] = [0, 1, 2].map((column) => median(rounds.map((round) => round[column])));
report({
  work: `task run --events, file of ${(statSync(grown.path("events.jsonl")).size / 1e6).toFixed(0)} MB`,
  measured: `${grownMs.toFixed(1)} ms, ${(grownMs / freshMs).toFixed(2)}×`,
  against: `new file ${freshMs.toFixed(1)} ms, none ${plainMs.toFixed(1)}`,
  target: "≤ 1.2× a new file",
  met: grownMs <= 1.2 * freshMs,
});
