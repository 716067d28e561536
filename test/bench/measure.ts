import { join } from "node:path";
import { sandbox } from "../support/sandbox.ts";

export function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

let emptyProgram: string | undefined;

/** The floor: an empty compiled Bun program. */
export async function floorCommand() {
  if (!emptyProgram) {
    const box = sandbox({ "empty.ts": "" });
    emptyProgram = join(box.dir, "empty");
    await Bun.build({
      entrypoints: [box.path("empty.ts")],
      compile: { outfile: emptyProgram, autoloadDotenv: false, autoloadBunfig: false },
      bytecode: true,
      format: "esm",
    });
  }
  return [emptyProgram];
}

/** Runs a whole process with its output piped away, and gives its time and peak memory. */
export function timeProcess(box, argv) {
  const start = performance.now();
  const result = Bun.spawnSync(argv, { cwd: box.dir, env: box.env, stdout: "ignore", stderr: "pipe" });
  const ms = performance.now() - start;
  if (result.exitCode !== 0) throw new Error(`${argv.join(" ")} exited ${result.exitCode}: ${result.stderr}`);
  return { ms, mib: result.resourceUsage.maxRSS / 2 ** 20 };
}

/** As `timeProcess`, from a small parent of its own: a child's peak memory starts from its parent's. */
export function weighProcess(box, argv) {
  const script = `import { timeProcess } from ${JSON.stringify(import.meta.path)};
    console.log(JSON.stringify(timeProcess(...${JSON.stringify([{ dir: box.dir, env: box.env }, argv])})))`;
  const runner = Bun.spawnSync(["sh", "-c", '"$@"; exit', "sh", process.execPath, "-e", script], {
    env: box.env,
    stderr: "inherit",
  });
  return JSON.parse(runner.stdout.toString());
}

/** Medians of `next(round)`'s command and of the floor, run in turn so that both see the same machine. */
export async function againstFloor(box, next, rounds = 101) {
  const floor = await floorCommand();
  const ours = [];
  const floors = [];
  for (let round = 0; round < rounds; round++) {
    const argv = await next(round);
    floors.push(timeProcess(box, floor).ms);
    ours.push(timeProcess(box, argv).ms);
  }
  return { ms: median(ours), floorMs: median(floors) };
}

/** One line of the report. */
export function report({ work, measured, against, target, met }) {
  console.log(
    `${met ? "met   " : "MISSED"}  ${work.padEnd(44)} ${measured.padEnd(26)} ${against.padEnd(30)} ${target}`,
  );
}

export function reportAgainstFloor(work, { ms, floorMs }, limit) {
  const ratio = ms / floorMs;
  const measured = `${ms.toFixed(1)} ms, ${ratio.toFixed(2)}×`;
  report({ work, measured, against: `floor ${floorMs.toFixed(1)} ms`, target: `≤ ${limit}×`, met: ratio <= limit });
}
