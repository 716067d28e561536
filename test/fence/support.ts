// Goals whose drives get the fence that a user would, on machines that have one mechanism, the other or neither.
import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { mechanisms } from "../../src/task/fence/mechanisms.ts";
import { INIT } from "../goal/setup.ts";
import { BINARY, ROOT, sandbox } from "../support/sandbox.ts";

const found = await mechanisms({ PATH: process.env.PATH });
export const HAS_LANDLOCK = found.landlock.available && found.landlock.gaps.length === 0;
export const HAS_SANDBOX = process.platform === "linux" && found["sandbox-runtime"].available;

let shared: string | undefined;

/** A `PATH` with the system's programs and no bubblewrap. */
export function pathWithoutBubblewrap() {
  if (shared && existsSync(shared)) return shared;
  shared = `${sandbox().home}/bin`;
  mkdirSync(shared);
  for (const name of readdirSync("/usr/bin"))
    if (name !== "bwrap") symlinkSync(`/usr/bin/${name}`, `${shared}/${name}`);
  return shared;
}

/** Put before a command, it has the kernel answer that there is no Landlock, as an older one does. */
export const WITHOUT_LANDLOCK = [process.execPath, `${import.meta.dir}/without-landlock.ts`];

/** What each kind of machine puts before a command, its `PATH`, and whether this one can play it. */
export const MACHINES = {
  Landlock: { prefix: [], path: pathWithoutBubblewrap, can: HAS_LANDLOCK },
  "sandbox-runtime": { prefix: WITHOUT_LANDLOCK, path: () => "/usr/bin:/bin", can: HAS_SANDBOX },
  neither: { prefix: WITHOUT_LANDLOCK, path: pathWithoutBubblewrap, can: process.platform === "linux" },
};

/** Put before a command, it runs that on a machine whose `/` has the system and the folders in `folder`. */
export function onMachineWith(folder) {
  const own = readdirSync(folder).flatMap((name) => ["--bind", `${folder}/${name}`, `/${name}`]);
  const system = ["/usr", "/bin", "/lib", "/lib64", "/etc", "/proc", "/dev", tmpdir(), ROOT, process.execPath];
  return [Bun.which("bwrap"), ...own, ...system.flatMap((path) => ["--dev-bind-try", path, path])];
}

export const COMMIT = "git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m";

/** A repository with a goal whose check passes once `fixed` exists. `turn` gives what one turn of a script printed. */
export async function fencedGoal(machine, { files = {}, check = "test -e fixed", prepare = "", folder = "." } = {}) {
  const { prefix, path } = MACHINES[machine];
  const box = sandbox(files, { asTyped: true });
  box.env.PATH = path();
  const prepared = await box.sh(`set -e; git init -qb main; git add -A; ${COMMIT} first; ${prepare}`);
  if (prepared.code !== 0) throw new Error(prepared.stderr);
  const cwd = box.path(folder);
  const start = (args, options = {}) => box.spawn([...prefix, BINARY, ...args], { cwd, ...options });
  const run = (args, options?) => start(args, options).done;
  await box.ok(["goal", ...INIT, "--acceptance", "tests=Tests pass", "--check", `tests=${check}`], { cwd });
  const turns = async () => (await box.ok(["goal", "history"], { cwd })).json.turns;
  const args = (script, ...flags) => ["goal", "drive", "--max-turns", "1", ...flags, "--", "sh", "-c", script];
  const drive = (script, ...flags) => run(args(script, ...flags));
  async function turn(script, ...flags) {
    const { code, stderr } = await drive(script, ...flags);
    if (code !== 0 && code !== 3) throw new Error(stderr);
    return (await turns()).at(-1).output;
  }
  return { ...box, start, run, args, drive, turn, turns };
}

/** A script that prints the name of each of these commands that succeeds. */
export function tries(commands) {
  const lines = Object.entries(commands).map(([name, command]) => `( ${command} ) >/dev/null 2>&1 && echo "${name}"`);
  return `${lines.join("\n")}\ntrue`;
}

export const namesIn = (output) => output.split("\n").filter(Boolean);
