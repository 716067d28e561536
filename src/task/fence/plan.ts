// From what a command is for to its policy, and to the mechanism that will enforce that.

import { mkdirSync } from "node:fs";
import { dirname, extname } from "node:path";
import type { Environment } from "../../process/environment.ts";
import { IS_LINUX } from "../../process/libc.ts";
import { RuntimeError } from "../../support/errors.ts";
import { isInside, realLocation } from "../../support/files.ts";
import { some } from "../../support/text.ts";
import { namesIn, statsOf } from "../../workspace/disk.ts";
import { type GitSettings, gitSettingsIn } from "./git-settings.ts";
import { loginsBesides, type Npmrc, npmrcWithoutLogins } from "./logins.ts";
import { landlock, type SandboxPrograms, sandboxRuntime } from "./mechanisms.ts";
import { isProject, type ProjectNeeds } from "./needs.ts";
import {
  credentialsIn,
  installationOf,
  partsOfHome,
  placesBesidesSystem,
  programFolders,
  SYSTEM,
  socketsThatLeadOut,
  soughtIn,
} from "./places.ts";
import { foldersAbove, Policy } from "./policy.ts";
import { flagsFor } from "./refusals.ts";
import { type Repository, writtenByCommits } from "./repository.ts";
import { ANY_HOST, type Confinement, type FenceSettings } from "./settings.ts";

/** A client's own files, by real path. */
export interface ClientFiles {
  /** What it must write to, and what it must only read. */
  state: string[];
  reads: string[];
  /** What decides which programs it runs in the person's next session. */
  settings: string[];
  sessions: Sessions;
}

/** A client's records of the person's sessions. It can do without all but this project's. */
export interface Sessions {
  all: string[];
  /** The folders among them that are this project's. */
  own: string[];
  /** A folder that it does not divide by project. It sees the first of `own` in that place. */
  shared?: string;
  /** Variables that move its databases into `shared`. */
  env?: Record<string, string>;
}

/** Nothing in it may come from a file that a confined command could have written. */
export interface FenceFacts {
  settings: FenceSettings;
  /** The runtime's own variables. */
  env: Environment;
  /** The folder that the command works on, and the repository that it may commit to. */
  root: string;
  repository?: Repository;
  /** The person's own folder, if `root` is a copy of it, and what the project needs from outside that. */
  original?: string;
  needs: ProjectNeeds;
  /** The store, and whatever else of the runtime's no flag can reveal. */
  secrets: string[];
  /** What it must read, even among those. */
  reads: string[];
  /** Programs and files that the owner has named. What holds them can be read. */
  tools: string[];
  /** Every client's files, and those of the one that it is. */
  clients: ClientFiles[];
  client?: ClientFiles;
  /** Whether it is to be held to a host list where that can be done. */
  listsHosts?: boolean;
  /** Whether it is to have a `/tmp` of its own where that can be done. */
  writesTmp?: boolean;
}

export interface FencePlan {
  policy: Policy;
  confinement: Confinement;
  /** With these, sandbox-runtime enforces it, and otherwise Landlock. */
  sandbox?: SandboxPrograms;
  holdsHosts: boolean;
  /** The person's settings for npm, if they are hidden for the logins in them. */
  npmrc?: Npmrc;
  /** Files to stand for their settings for git, if some of those are hidden in the same way. */
  gitCopies: [name: string, text: string][];
  /** Those that are hidden. In place of each folder it gets an empty one that it can write to. */
  sessions?: Sessions;
  /** Where it falls short, for the owner. */
  shortfalls: string[];
}

function real(...paths: (string | undefined)[]): string[] {
  return paths.flatMap((path) => (path?.startsWith("/") ? realLocation(path) : [])).filter((path) => path !== "/");
}

/** The system, and of the person's home and the rest of the machine only what holds the project or a tool. */
function surroundings({ settings, env, root, original = root, needs, tools, client }: FenceFacts): Policy {
  const policy = new Policy();
  const temporary = real("/tmp", "/var/tmp", env.TMPDIR);
  policy.hide(...real(...SYSTEM.hidden, env.XDG_RUNTIME_DIR), ...temporary);
  const elsewhere = placesBesidesSystem();
  policy.hide(...elsewhere);
  policy.allow("read", ...real(...SYSTEM.read, ...SYSTEM.linked));
  policy.allow("write", ...namesIn("/dev").flatMap((name) => (SYSTEM.devices.test(name) ? `/dev/${name}` : [])));
  const [home] = real(env.HOME);
  const parts = home ? partsOfHome(home) : { personal: [], tools: [] };
  policy.allow("read", ...real(home));
  policy.hide(...parts.personal);
  policy.allow("read", ...parts.tools);

  // A folder such as ~/code or /srv holds other projects too, so it is judged by its parts, as the home is.
  const isAtHome = (path: string): boolean =>
    [home, ...parts.personal].some((folder) => folder && isInside(folder, path));
  const above = [root, original].flatMap((project) => {
    const part = (isAtHome(project) ? parts.personal : elsewhere).find((folder) => isInside(folder, project));
    return part ? foldersAbove(project).filter((folder) => isInside(part, folder)) : [];
  });
  const neighbours = needs.neighbours.filter((path) => above.some((folder) => isInside(folder, path)));
  policy.allow("read", ...above.flatMap(soughtIn), ...needs.neighbours.filter(isProject));

  const isOpen = (path: string): boolean =>
    [root, ...(settings.allowWrite ?? []), ...(client?.state ?? [])].some((folder) => isInside(folder, path));
  const isWhole = (path: string): boolean =>
    parts.personal.includes(path) || [...above, ...temporary].includes(dirname(path));
  for (const path of [root, original, ...neighbours, ...tools, ...programFolders(env, isOpen)]) {
    if (policy.at(path) !== "hidden" || above.includes(path)) continue;
    const isPersonal = parts.personal.some((part) => isInside(part, path));
    const isElsewhere = !isAtHome(path) && elsewhere.some((place) => isInside(place, path));
    const installation = isElsewhere && installationOf(path);
    const holder = [path, ...foldersAbove(path)].find(
      (folder) =>
        isWhole(folder) || folder === installation || ((isPersonal || isElsewhere) && statsOf(`${folder}/.git`)),
    );
    policy.allow("read", holder ?? path);
  }
  return policy;
}

/** No file that this command or a turn before it could write decides what is revealed. */
function gitSettingsOf({ settings, env, root, original = root, clients }: FenceFacts): GitSettings {
  const open = [root, original, ...(settings.allowWrite ?? []), ...clients.flatMap(({ state }) => state)];
  return gitSettingsIn(env.HOME ?? "/nonexistent", (path) => open.some((folder) => isInside(folder, path)));
}

/** Landlock could do this only by letting nothing new be made in the client's folder, such as a renewed login. */
function hideSessions({ settings, root, client }: FenceFacts, policy: Policy): Sessions | undefined {
  if (!client) return undefined;
  const { shared, env } = client.sessions;
  const all = client.sessions.all.filter((path) => !isInside(path, root));
  const allowed = [...(settings.allowRead ?? []), ...(settings.allowWrite ?? [])];
  if (allowed.some((path) => path === shared || all.includes(path))) return undefined;
  const own = client.sessions.own.filter((path) => realLocation(path) === path);
  for (const folder of own) mkdirSync(folder, { recursive: true, mode: 0o700 });
  policy.hide(...all);
  policy.allow("write", ...own);
  return { all, own, shared, env };
}

function policyFor(facts: FenceFacts, reveals: string[], logins: string[]): Policy {
  const { settings, env, root, repository, secrets, reads, clients, client } = facts;
  const { allowWrite = [], allowRead = [], hide = [] } = settings;
  const policy = surroundings(facts);
  policy.allow("read", ...reveals);

  // What the owner allows reveals a credential only by naming it.
  const allowed = (isWanted: (path: string) => boolean): void => {
    policy.open("read", ...allowRead.filter(isWanted));
    policy.open("write", ...allowWrite.filter(isWanted));
  };
  policy.open("write", root);
  allowed(() => true);
  const credentials = [
    ...real(env.HOME).flatMap((home) => credentialsIn(home, env)),
    ...logins.filter((path) => !isInside(root, path)),
    ...clients.flatMap(({ state, reads }) => [...state, ...reads]),
    ...socketsThatLeadOut(env).filter((socket) => !allowWrite.some((path) => isInside(path, socket))),
  ];
  policy.hide(...credentials);
  policy.allow("write", ...(client?.state ?? []));
  policy.allow("read", ...(client?.reads ?? []));
  allowed((path) => credentials.some((secret) => isInside(secret, path)));
  policy.hide(...secrets, ...hide);
  allowed((path) => hide.some((hidden) => hidden !== path && isInside(hidden, path)));
  policy.hide(...secrets);

  policy.allow("read", ...reads, ...(repository ? [repository.common, ...repository.lenders] : []));
  policy.allow("write", root, ...(repository ? writtenByCommits(repository) : []));
  // Where the workspace is among the secrets, hiding those has taken the rules inside it too.
  policy.hide(...[...secrets, ...hide].filter((path) => path !== root && isInside(root, path)));
  policy.sockets.push(root, ...allowWrite, ...real(...SYSTEM.read));
  return policy;
}

function refusal(problem: string, ...remedies: (string | undefined)[]): RuntimeError {
  return new RuntimeError("cannot_confine", [problem, ...remedies].filter(Boolean).join(". "));
}

/** Throws if what the owner asked for cannot be enforced on this machine. */
export async function planFence(facts: FenceFacts): Promise<FencePlan> {
  const { settings, env, root, needs, secrets, listsHosts } = facts;
  const { allowWrite = [], allowRead = [], allowHosts = [] } = settings;
  const forbidden = [...allowWrite, ...allowRead].find(
    (path) => !isInside(root, path) && secrets.some((secret) => isInside(secret, path)),
  );
  if (forbidden) throw refusal(`${forbidden} is the runtime's own, and only --unconfined reveals it`);

  for (const path of allowWrite.filter((allowed) => !statsOf(allowed) && !isInside(root, allowed))) {
    if (extname(path)) throw refusal(`${path} does not exist, so it cannot be allowed`, "Make it, or allow its folder");
    // On the way to one in another that is allowed, an agent may have put a link.
    if (realLocation(path) === path) mkdirSync(path, { recursive: true });
  }

  const filtered = npmrcWithoutLogins(needs.registries, env);
  const git = gitSettingsOf(facts);
  const logins = [...loginsBesides(needs.logins, env), ...git.logins, ...(filtered ? [filtered.path] : [])];
  const policy = policyFor(facts, git.paths, logins);
  const hiddenOfGit = git.logins.filter((path) => policy.at(path) === "hidden");
  const isCopied =
    hiddenOfGit.length > 0 && !git.paths.some((path) => settings.hide?.some((hidden) => isInside(hidden, path)));
  const gitCopies = isCopied ? git.copies(hiddenOfGit) : [];
  const isWithheld = filtered && policy.at(filtered.path) === "hidden" && !settings.hide?.includes(filtered.path);
  const npmrc = isWithheld ? filtered : undefined;
  const mustReplace = npmrc && needs.usesYarn1;
  const wantsList = Boolean(listsHosts) && !allowHosts.includes(ANY_HOST);
  const holes = policy.holes();
  const own = landlock();
  const needsMore = wantsList || holes.length > 0 || mustReplace || facts.writesTmp;
  const willDo = own.available && own.gaps.length === 0 && !needsMore;
  const sandbox = willDo ? undefined : await sandboxFor(facts, policy);
  const shortfalls = [...allowRead, ...(settings.hide ?? [])]
    .filter((path) => !statsOf(path))
    .map((path) => `${path} does not exist, so the flag that names it does nothing yet`);
  if (sandbox && !sandbox.programs) {
    if (!own.available)
      throw refusal("this machine cannot confine an agent", own.remedy, sandbox.remedy, "Or pass --unconfined");
    if (wantsList && allowHosts.length > 0)
      throw refusal("a host list cannot be enforced here", sandbox.remedy, "Or pass --allow-host '*'");
    const inWorkspace = holes.filter((path) => isInside(root, path));
    if (inWorkspace.length > 0) {
      const problem = `Landlock cannot hide ${some(inWorkspace, 3)}, which is inside the workspace`;
      throw refusal(problem, sandbox.remedy, "Or move it out, or pass --unconfined");
    }
    const lacks = [
      ...(wantsList ? ["the network is open"] : []),
      ...holes.slice(0, 1).map((path) => `nothing new can be made in ${dirname(path)}, which holds ${path}`),
      ...own.gaps,
    ];
    if (lacks.length > 0) shortfalls.push(`with only Landlock, ${lacks.join("; ")}. ${sandbox.remedy}`);
  }
  if (npmrc && mustReplace && !(sandbox?.programs && IS_LINUX)) {
    const problem = `Yarn 1 may not start, since ${npmrc.path} is hidden for its logins`;
    const remedy = `To let them be read, add: ${flagsFor([{ flag: "--allow-read", target: npmrc.path }])}`;
    shortfalls.push([problem, sandbox?.remedy, remedy].filter(Boolean).join(". "));
  }

  const sockets = [...socketsThatLeadOut(env), ...allowWrite.filter((path) => statsOf(path)?.isSocket())];
  const wayOut = sockets.find((socket) => allowWrite.some((path) => isInside(path, socket)));
  if (wayOut) shortfalls.push(`${wayOut} may lead out of the fence, so this counts as no confinement`);
  const holdsHosts = wantsList && sandbox?.programs !== undefined;
  const confinement = wayOut ? "none" : holdsHosts ? "files+network" : "files";
  const sessions = sandbox?.programs && IS_LINUX ? hideSessions(facts, policy) : undefined;
  return { policy, confinement, sandbox: sandbox?.programs, holdsHosts, npmrc, gitCopies, sessions, shortfalls };
}

async function sandboxFor({ env, root }: FenceFacts, policy: Policy): ReturnType<typeof sandboxRuntime> {
  if (process.getuid?.() === 0 && statsOf(root)?.uid !== 0) {
    const remedy = `Under sandbox-runtime, root could not write to ${root}, so run this as its owner`;
    return { available: false, gaps: [], remedy };
  }
  return sandboxRuntime(env, (path) => path.startsWith("/") && policy.at(path) === "write");
}
