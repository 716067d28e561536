// Runs a command under sandbox-runtime. That library is one per process and works from the process's own folder and
// variables, so each command gets a supervisor: a fresh start of this program, which `supervise` is the whole of.

import { appendFileSync, openSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import type { SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import { type Environment, PROXY_ENV_NAMES, pickEnv } from "../../process/environment.ts";
import type { Launch } from "../../process/group.ts";
import { IS_LINUX } from "../../process/libc.ts";
import { runBeside } from "../../process/run.ts";
import { bunScript, THIS_PROGRAM } from "../../process/self.ts";
import { isInside } from "../../support/files.ts";
import { shellLine } from "../../support/text.ts";
import type { SandboxPrograms } from "./mechanisms.ts";

/** What a supervisor reads from descriptor 3. It hands 4, which has the same, to the first process inside. */
export interface Supervision {
  command: Launch;
  programs: SandboxPrograms;
  paths: Record<"hidden" | "read" | "write" | "closed" | "emptied" | "sockets", string[]>;
  /** Files and folders, and what is to be seen in their place on Linux. */
  replaced: { path: string; by: string; writable?: boolean }[];
  /** Without a list, the network is open. */
  hosts?: string[];
  /** The listed ports of the machine's loopback, each with a socket that leads to it. */
  ports: [port: number, socket: string][];
  /** Gets a line for each host that is refused. */
  refusedFile: string;
}

const LOOPBACK = /^(?:localhost|127\.0\.0\.1|\[::1\]):(\d+)$/;

/**
 * The first process inside. The sandbox has a loopback of its own, on which this stands in for each listed port of the
 * machine's. It gives the command back the SIGTERM that everything on the way here ignores. Its own end kills all
 * that is left, so it first asks that to end.
 */
const INSIDE = `
const { command: { argv, cwd, env }, ports } = await Bun.file(3).json();
for (const [port, path] of ports) {
  const net = require("node:net");
  const relay = (near) => {
    const far = net.connect({ path, allowHalfOpen: true });
    for (const [from, to] of [[near, far], [far, near]]) from.on("error", () => to.destroy()).pipe(to);
  };
  await new Promise((done) => net.createServer({ allowHalfOpen: true }, relay).on("error", done).listen(port, "127.0.0.1", done));
}
const proxies = Object.entries(process.env).filter(([name]) => /proxy|^GIT_(SSH|CONFIG_PARAMETERS)/i.test(name));
const direct = proxies.length ? { NO_PROXY: "localhost,127.0.0.1,::1", no_proxy: "localhost,127.0.0.1,::1", NODE_USE_ENV_PROXY: "1" } : {};
let asked = false;
process.on("SIGTERM", () => (asked = true));
const child = Bun.spawn(argv, { cwd, env: { ...env, ...Object.fromEntries(proxies), ...direct }, stdio: [0, 1, 2] });
const code = await child.exited;
const left = () => (process.platform === "linux" ? require("node:fs").readdirSync("/proc").map(Number).filter((pid) => pid > process.pid) : []);
for (const pid of asked ? [] : left()) try { process.kill(pid); } catch {}
for (let waits = 0; waits < 100 && left().length > 0; waits++) await Bun.sleep(5);
process.exit(code);`;

function forward(port: number, path: string): Promise<void> {
  const server = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect({ host: "localhost", port, allowHalfOpen: true, autoSelectFamily: true });
    near.on("error", () => far.destroy()).pipe(far);
    far.on("error", () => near.destroy()).pipe(near);
  });
  rmSync(path, { force: true });
  return new Promise((resolve) => server.listen(path, resolve));
}

function configOf({ programs, paths, hosts }: Supervision): SandboxRuntimeConfig {
  const exactly = (list: string[]): { path: string; literal: true }[] => list.map((path) => ({ path, literal: true }));
  // It mounts a /dev of its own.
  const outsideDev = (list: string[]): string[] => list.filter((path) => !/^\/(dev(\/|$)|$)/.test(path));
  // It mounts what can be read in a hidden folder over what can be written there. Hiding that again puts it on top.
  const buried = paths.write.filter(
    (path) => IS_LINUX && paths.read.some((read) => read !== "/" && isInside(read, path)),
  );
  return {
    filesystem: {
      denyRead: exactly(outsideDev([...paths.hidden, ...buried])),
      allowRead: exactly(outsideDev([...paths.read, ...paths.write, process.cwd(), process.execPath])),
      allowWrite: exactly(outsideDev(paths.write)),
      denyWrite: exactly(paths.closed),
      allowGitConfig: true,
    },
    network: {
      allowedDomains: hosts as string[],
      deniedDomains: [],
      allowLocalBinding: true,
      // On Linux it can only forbid all sockets, which many tools use among themselves. There the others are hidden.
      allowAllUnixSockets: IS_LINUX,
      allowUnixSockets: paths.sockets,
    },
    bwrapPath: programs.bwrap,
    socatPath: programs.socat,
    allowPty: true,
    // It searches its working folder for files to close, and that is empty.
    ripgrep: { command: "/bin/sh", args: ["-c", ":"] },
  };
}

/**
 * Mends its bubblewrap line. In a session of its own, the command would get none of its group's signals. And a hidden
 * folder is an empty one in memory, where a write would seem to work and be lost; only `/tmp` and the `emptied` are
 * meant to be like that.
 */
function adjusted(line: string, { paths, replaced }: Supervision): string {
  const readOnly = paths.hidden
    .filter((path) => !["/tmp", ...paths.emptied].includes(path) && line.includes(` --tmpfs ${shellLine([path])} `))
    .map((path) => ` --remount-ro ${shellLine([path])}`)
    .join("");
  const bound = replaced
    .map(({ path, by, writable }) => ` ${shellLine([writable ? "--bind" : "--ro-bind", by, path])}`)
    .join("");
  return line.replace(" --new-session ", " ").replace(" --dev /dev ", (dev) => bound + readOnly + dev);
}

/** The same command, under a supervisor. `folder` is the supervisor's own, and `env` has the person's proxies. */
export function underSandbox(
  given: Omit<Supervision, "ports">,
  { folder, env }: { folder: string; env: Environment },
): Launch {
  const listed = new Set(IS_LINUX ? given.hosts?.flatMap((host) => LOOPBACK.exec(host)?.[1] ?? []) : []);
  const ports = [...listed].map((port) => [Number(port), join(folder, `${port}.sock`)]);
  const text = JSON.stringify({ ...given, ports });
  // It has the command's keys, so it is in no file that has a name. Each reader gets a descriptor of its own.
  const file = join(folder, "supervision");
  writeFileSync(file, text);
  const descriptors = [openSync(file, "r"), openSync(file, "r")];
  rmSync(file);
  const isCompiled = import.meta.path.startsWith("/$bunfs/");
  return {
    argv: [THIS_PROGRAM, isCompiled ? "--supervise" : import.meta.path],
    cwd: folder,
    env: { ...pickEnv(PROXY_ENV_NAMES, env), PATH: "/usr/bin:/bin", HOME: folder, TMPDIR: folder },
    descriptors,
  };
}

/** Resolves to the command's exit code. */
export async function supervise(): Promise<number> {
  const supervision: Supervision = await Bun.file(3).json();
  const { programs, ports, refusedFile } = supervision;
  const { SandboxManager } = await import("@anthropic-ai/sandbox-runtime");
  await SandboxManager.initialize(configOf(supervision), async ({ host, port }) => {
    appendFileSync(refusedFile, `${host}${port === 443 || port === 80 ? "" : `:${port}`}\n`);
    return false;
  });
  // The command gets the signal too, and needs its network while it ends.
  process.removeAllListeners("SIGTERM").on("SIGTERM", () => {});

  await Promise.all(ports.map(([port, path]) => forward(port, path)));
  const { argv, env } = bunScript(INSIDE, process.execPath);
  const wrapped = await SandboxManager.wrapWithSandbox(`exec ${shellLine(argv)}`, programs.bash);
  const line = `trap '' TERM; ${IS_LINUX ? adjusted(wrapped, supervision) : wrapped}`;
  const code = await runBeside([programs.bash, "-c", line], { ...env, PATH: "/usr/bin:/bin" }, [4]);
  await SandboxManager.reset();
  return code;
}

if (import.meta.main) supervise().then(process.exit);
