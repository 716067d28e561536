// The fence around one command, from before it starts until what it may not leave behind has been undone.

import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { underLandlock } from "../../process/landlock.ts";
import { wrapError } from "../../support/errors.ts";
import { isInside, realLocation } from "../../support/files.ts";
import { now } from "../../support/time.ts";
import { statsOf, textOf } from "../../workspace/disk.ts";
import type { Task } from "../task.ts";
import { redirectCaches } from "./caches.ts";
import { GIT_SETTINGS_COPY } from "./git-settings.ts";
import { type FenceFacts, type FencePlan, planFence } from "./plan.ts";
import { RefusalReader, type Refused } from "./refusals.ts";
import { gitControls } from "./repository.ts";
import { underSandbox } from "./sandbox.ts";
import type { Confinement } from "./settings.ts";
import { UndoLog, type Undone, type Watched } from "./undo.ts";

/** A socket's path has room for about a hundred bytes, and tools make theirs in the temporary folder. */
const LONGEST_TEMP_PARENT = 50;
const MOST_HOSTS = 10;
const NPMRC_COPY = "npmrc";
/** Their values are paths, but not ones that the command was given in order to read them. */
const PLACE_NAMES = /^(HOME|PATH|TMPDIR|(OLD)?PWD|XDG_\w+|AGENT_RUNTIME_\w+)$/;

export interface FenceRequest extends FenceFacts {
  /** Where fences keep what outlasts a command. */
  folder: string;
  /** `PROJECT/ROLE`. Commands that give the same share their caches. */
  caches: string;
  /** Clients' settings in the workspace. */
  projectSettings: string[];
  timeoutMs: number;
}

export async function openFence(request: FenceRequest): Promise<Fence> {
  const { env, root, folder, timeoutMs } = request;
  try {
    for (const state of request.client?.state ?? []) mkdirSync(state, { recursive: true, mode: 0o700 });
    const caches = join(realLocation(folder), "caches", request.caches);
    mkdirSync(caches, { recursive: true, mode: 0o700 });
    const plan = await planFence(request);
    const parent = realLocation(env.TMPDIR?.startsWith("/") ? env.TMPDIR : "/tmp");
    const isFit = parent.length <= LONGEST_TEMP_PARENT && !isInside(root, parent) && statsOf(parent);
    const scratch = mkdtempSync(join(isFit ? parent : realLocation("/tmp"), "fence-"));
    for (const part of ["tmp", "own", "git"]) mkdirSync(join(scratch, part));
    if (plan.npmrc) writeFileSync(join(scratch, NPMRC_COPY), plan.npmrc.text);
    for (const [name, text] of plan.gitCopies) writeFileSync(join(scratch, "git", name), text);
    plan.policy.hide(scratch);
    plan.policy.allow("write", caches, join(scratch, "tmp"), join(scratch, "git"));
    plan.policy.sockets.push(join(scratch, "tmp"));

    const undoLog = new UndoLog(folder);
    const { watched, closed } = controlsOf(request, plan);
    const release = await undoLog.keep({ watched, until: now() + timeoutMs, temp: scratch });
    // A client's settings are often links into a repository of the person's.
    const linked = request.client?.settings.flatMap((path) => undoLog.targetOf(path) ?? []) ?? [];
    plan.policy.allow("read", ...linked.filter((path) => !request.secrets.some((secret) => isInside(secret, path))));
    return new Fence(request, plan, { scratch, caches, closed }, release);
  } catch (error) {
    throw wrapError(error, "cannot_confine", "cannot put up the fence");
  }
}

/** What would run outside later. It is `closed` where the mechanism can do that, and otherwise `watched`. */
function controlsOf(request: FenceRequest, { policy, sandbox }: FencePlan): { watched: Watched[]; closed: string[] } {
  const { root, repository, clients, projectSettings, settings } = request;
  const bases = policy.paths("write");
  const isAtRisk = (path: string): boolean =>
    policy.at(path) === "write" && !settings.allowWrite?.some((allowed) => isInside(path, allowed));
  const controls = [
    ...(repository ? gitControls(root, repository) : []),
    ...clients.flatMap(({ settings }) => settings),
  ];
  const canClose = (path: string): boolean => !!sandbox && !!statsOf(path) && realLocation(path) === path;
  const closed = controls.filter((path) => isAtRisk(path) && canClose(path) && !path.endsWith("/.claude.json"));
  // Those of the project stay open, since git must be able to check them out.
  // A file that is replaced from outside is closed no longer, and the person's git replaces its configuration.
  const staysClosed = (path: string): boolean => closed.includes(path) && !path.endsWith("/config");
  const open = [...controls, ...projectSettings].filter((path) => isAtRisk(path) && !staysClosed(path));
  return { closed, watched: open.map((path) => ({ path, base: bases.find((base) => isInside(base, path)) ?? root })) };
}

export class Fence implements AsyncDisposable {
  readonly confinement: Confinement;
  readonly shortfalls: string[];
  /** The command's temporary folder. */
  readonly temp: string;
  readonly #refusals: RefusalReader;
  readonly #refusedHosts: string;
  #undone: Promise<Undone[]> | undefined;

  constructor(
    private readonly request: FenceRequest,
    private readonly plan: FencePlan,
    private readonly places: { scratch: string; caches: string; closed: string[] },
    private readonly release: () => Promise<Undone[]>,
  ) {
    const { root, env, secrets } = request;
    this.confinement = plan.confinement;
    this.shortfalls = plan.shortfalls;
    this.temp = join(places.scratch, "tmp");
    this.#refusedHosts = join(places.scratch, "refused");
    this.#refusals = new RefusalReader(plan.policy, { cwd: root, home: env.HOME, secrets, npmrc: plan.npmrc?.path });
  }

  /** The same Task, inside. `hosts` and `reads` are what it turns out to need once its route to a model is known. */
  async around(task: Task, { hosts = [], reads = [] }: { hosts?: string[]; reads?: string[] } = {}): Promise<Task> {
    const { request, places, temp } = this;
    const { policy, sandbox, holdsHosts, gitCopies, sessions } = this.plan;
    const npmrc = this.plan.npmrc && { path: this.plan.npmrc.path, copy: join(places.scratch, NPMRC_COPY) };
    const { DBUS_SESSION_BUS_ADDRESS: _, XDG_RUNTIME_DIR: __, ...given } = task.env;
    if (npmrc) given.NPM_CONFIG_USERCONFIG = given.npm_config_userconfig = npmrc.copy;
    if (gitCopies.length > 0) given.GIT_CONFIG_GLOBAL ??= join(places.scratch, "git", GIT_SETTINGS_COPY);
    policy.allow("read", ...reads, ...this.#namedIn(given));
    const isWritable = (path: string): boolean => policy.at(path) === "write" && !isInside(request.root, path);
    const caches = await redirectCaches({
      folder: places.caches,
      temp,
      workspace: task.cwd,
      env: { HOME: request.env.HOME ?? "/", ...task.env },
      isWritable,
    });
    const env = { ...given, ...caches, ...sessions?.env, TMPDIR: temp, CLAUDE_CODE_TMPDIR: temp };
    if (!sandbox) return { ...task, env, launch: (command) => underLandlock(command, policy.landlockGrants()) };

    const paths = { hidden: policy.paths("hidden"), read: policy.paths("read"), write: policy.paths("write") };
    const supervision = {
      programs: sandbox,
      paths: { ...paths, closed: places.closed, emptied: sessions?.all ?? [], sockets: policy.sockets },
      replaced: [
        ...(npmrc ? [{ path: npmrc.path, by: npmrc.copy }] : []),
        ...(sessions?.shared && sessions.own[0]
          ? [{ path: sessions.shared, by: sessions.own[0], writable: true }]
          : []),
      ],
      hosts: holdsHosts ? [...new Set([...hosts, ...(request.settings.allowHosts ?? [])])] : undefined,
      refusedFile: this.#refusedHosts,
    };
    const place = { folder: join(places.scratch, "own"), env: request.env };
    return { ...task, env, launch: (command) => underSandbox({ ...supervision, command }, place) };
  }

  /** Takes one stream of what the command prints. */
  reader(): (chunk: Uint8Array) => void {
    return this.#refusals.stream();
  }

  /** What it was refused, as far as can be told, once it has ended. */
  refused(): Refused[] {
    const hosts = new Set(textOf(this.#refusedHosts).split("\n").filter(Boolean));
    const ofHosts = [...hosts].slice(-MOST_HOSTS).map((target): Refused => ({ flag: "--allow-host", target }));
    return [...this.#refusals.end(), ...ofHosts];
  }

  /** Once the command has ended. It may be called again. */
  close(): Promise<Undone[]> {
    this.#undone ??= this.release();
    return this.#undone;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  /** A variable that names a file, such as a certificate or a toolchain, is of no use without it. */
  #namedIn(env: Record<string, string>): string[] {
    const { root, secrets, settings } = this.request;
    const isOutOfBounds = (path: string): boolean =>
      [root, ...secrets, ...(settings.hide ?? [])].some((folder) => isInside(folder, path)) || isInside(path, root);
    return Object.entries(env)
      .flatMap(([name, value]) => (PLACE_NAMES.test(name) ? [] : name.endsWith("PATH") ? value.split(":") : value))
      .filter((path) => path.startsWith("/") && !isOutOfBounds(path) && statsOf(path))
      .map(realLocation)
      .filter((path) => !isOutOfBounds(path));
  }
}
