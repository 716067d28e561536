import { expect, test } from "bun:test";
import { readProc } from "../../src/process/family.ts";
import { exampleGoal, FIX, REPORTS } from "../clients/support.ts";
import { BINARY, isAlive, ON_LINUX, until } from "../support/sandbox.ts";
import { shellBox } from "../task/setup.ts";

test("a drive that is frozen far past its turn's timeout, as when a laptop sleeps, goes on", async () => {
  const box = await exampleGoal("seconds=7200/day");
  box.write("../agent", `#!/bin/sh\n[ -e ../pid ] || { echo $$ > ../pid; sleep 600; }\n${FIX}\necho '${REPORTS}'`);
  const drive = box.start(["goal", "drive", "--agent", "coder", "--turn-timeout", "2s", "--", "../agent"]);
  const frozen = [drive.pid, -Number(await until(() => box.exists("../pid") && box.read("../pid")))];
  for (const pid of frozen) process.kill(pid, "SIGSTOP");
  await Bun.sleep(13_000);
  for (const pid of frozen.toReversed()) process.kill(pid, "SIGCONT");
  expect([(await drive.done).json.status, (await box.status()).status]).toEqual(["completed", "active"]);
  const turns = (await box.ok(["governance", "effects", "coder"])).json.filter(({ charges }) => charges.calls);
  expect(turns[0].charges.seconds).toBe(2);
});

test.if(ON_LINUX)("a Task with no budget stands still after its timeout if the runtime alone is frozen", async () => {
  const script = "sleep 0.15; kill -STOP $PPID; setsid sh -c 'echo $$ > far; exec sleep 600' & echo $$ > near; wait";
  const box = shellBox(script, { timeout: "2s" });
  const task = box.start(["task", "run"]);
  const pidOf = (name) => until(() => box.exists(name) && Number(box.read(name)));
  const pids = [await pidOf("near"), await pidOf("far")];
  await until(() => pids.every((pid) => /^State:\s*T/m.test(readProc(`${pid}/status`)))).finally(() =>
    task.kill("SIGCONT"),
  );
  expect([(await task.done).json.timed_out, pids.some(isAlive)]).toEqual([true, false]);
});

test.if(ON_LINUX)("Ctrl-Z stops a Task too, and its timeout waits", async () => {
  const box = shellBox("mkfifo go; echo $PPID $$ > pids; read line < go", { timeout: "4s" });
  // The kernel lets the signal stop only a job that some shell could continue.
  const shell = box.spawn([
    "bash",
    "-c",
    `set -m; ${BINARY} task run & exec sh -c 'until [ -e over ]; do sleep 0.05; done'`,
  ]);
  const pids = (await until(() => box.exists("pids") && box.read("pids"))).split(" ").map(Number);
  const [runtime] = pids;
  process.kill(runtime, "SIGTSTP");
  await until(() => pids.every((pid) => /^State:\s*T/m.test(readProc(`${pid}/status`))));
  await Bun.sleep(4500);
  process.kill(runtime, "SIGCONT");
  await box.sh("timeout 10 sh -c 'echo > go'");
  await until(() => !isAlive(runtime));
  box.write("over", "");
  expect((await shell.done).json).toMatchObject({ accepted: true, timed_out: false });
});
