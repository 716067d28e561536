// What waits for a person: paused, failed and killed jobs, and effects of unknown outcome.

import { basename } from "node:path";
import { backlogJob, needsAnswer, unattendedBacklogs } from "../goal/backlog/records.ts";
import { driveJob, driveStore, unattendedDrives } from "../goal/drive/records.ts";
import { folderOf } from "../goal/records.ts";
import type { AgentStatus } from "../governance/status.ts";
import { dismissAttempt } from "../jobs/dismissals.ts";
import type { Job, Pause } from "../jobs/job.ts";
import { causeOf, movedOn, requireAttempt } from "../jobs/job.ts";
import { hasWaiter, isAttended, type JobHandle, type JobKind, jobName } from "../jobs/lease.ts";
import { unattendedRuns } from "../run/store/unattended.ts";
import { conflict, RuntimeError } from "../support/errors.ts";
import { isoTime } from "../support/time.ts";
import { tokensOf } from "../support/usage.ts";
import { listAgents, showAgent } from "./agents.ts";
import { type App, hostOf } from "./app.ts";
import { backlogWithKey } from "./backlogs.ts";
import { goalWithKey } from "./goal-overviews.ts";
import { governanceCommand, higherLimit, nextForBacklog, nextForDrive, nextForRun, runCommand } from "./next.ts";
import { presentDrive, presentPause } from "./pauses.ts";
import { agentOf, maySee, permit } from "./rights.ts";
import { runJob, runsOf, showRun } from "./runs.ts";

export interface Need extends Pick<Pause, "message" | "question" | "stepKey" | "answered" | "resumesAt"> {
  /** `run/ID`, `drive/KEY`, `backlog/KEY` or `agent/NAME`. */
  id: string;
  kind: JobKind | "agent";
  /** The run's ID, the goal's or backlog's key or the agent's name, and what people call it. */
  subject: string;
  name: string;
  folder?: string;
  agent?: string;
  /** The key of the backlog that the goal is in. */
  backlog?: string;
  attempt?: number;
  at?: string;
  /** A pause's, or else `failed` or `interrupted`. */
  reason: string;
  /** The approval shows a value, which is in the run's `pause`. */
  hasDraft?: true;
  /** It asks no question, but goes on only once its agent has been told something. */
  wantsWords?: true;
  /** A process stays through the pause, and goes on by itself once that clears. */
  waiting?: true;
  /** Caps that would let it go on, and whose they are. */
  raise?: { of: "agent" | "job"; caps: Record<string, string> };
  /** For `max_turns` and `token-budget`: a limit that would let it go on. */
  limit?: number;
  /** Whole command lines. Where there are several, `when` says which to take. */
  commands: { when?: string; line: string }[];
}

export interface Needs {
  needs: Need[];
  total: number;
}

const KILLED = { reason: "interrupted", message: "Its process ended before it had finished" };

function raiseIn({ command = [], flags = [] }: Partial<Pause>): Need["raise"] {
  const capsIn = (words: string[]): Record<string, string> => Object.fromEntries(words.map((word) => word.split("=")));
  if (command[1] === "budget") return { of: "agent", caps: capsIn(command.slice(3)) };
  const own = flags.filter((_, index) => flags[index - 1]?.endsWith("-budget"));
  return own.length > 0 ? { of: "job", caps: capsIn(own) } : undefined;
}

type Stopped = Pick<Need, "subject" | "name" | "folder" | "agent" | "at" | "limit" | "commands">;

async function jobNeed(
  kind: JobKind,
  handle: JobHandle,
  { status, attempt, pause, error }: Job,
  about: Stopped,
): Promise<Need | undefined> {
  if (!["suspended", "failed", "interrupted"].includes(status)) return undefined;
  const { reason, message } = causeOf({ pause, error }) ?? KILLED;
  const { question, stepKey, answered, resumesAt, draft } = pause ?? {};
  return {
    id: jobName(kind, about.subject),
    kind,
    ...about,
    attempt,
    reason,
    message,
    question,
    stepKey,
    answered,
    resumesAt,
    hasDraft: draft && true,
    waiting: (await hasWaiter(handle)) || undefined,
    raise: raiseIn(pause ?? {}),
  };
}

async function runNeed(app: App, runId: string): Promise<Need | undefined> {
  const recorded = await showRun(app, runId);
  const { agent, tenant, updatedAt: at, ticket } = recorded;
  const run = {
    ...recorded,
    pause: recorded.pause && (await presentPause(app, recorded.pause, { agent, tenant, at })),
  };
  const { reason, question } = run.pause ?? {};
  const resolving = (when: string, flag: string): Need["commands"][number] => {
    const resolve = runCommand(app, "resolve", runId, flag, "--question", `${question}`);
    return { when, line: ticket ? resolve : `${resolve} && ${runCommand(app, "resume", runId)}` };
  };
  const commands =
    reason === "unknown_effect" && question
      ? [resolving("If it happened", "--applied"), resolving("To send it again", "--retry")]
      : [{ line: nextForRun(app, run) ?? "" }];
  return jobNeed("run", runJob(app, runId), run, {
    subject: runId,
    name: runId,
    agent,
    at: isoTime(at),
    limit: higherLimit(run.pause, tokensOf(run.usage)),
    commands,
  });
}

async function driveNeed(app: App, key: string): Promise<Need | undefined> {
  const row = await goalWithKey(app, key);
  const drive = row.is_current ? await presentDrive(app, row) : undefined;
  const need =
    drive &&
    (await jobNeed("drive", driveJob(app.store, key), drive, {
      subject: key,
      name: row.id,
      folder: folderOf(row),
      agent: agentOf(app, drive.description),
      at: drive.changedAt,
      limit: higherLimit(drive.pause, drive.turns),
      commands: [{ line: nextForDrive(app, key, drive) }],
    }));
  const backlog = drive?.description?.backlog;
  if (!need || !backlog) return need;
  const waiting = (await isAttended(backlogJob(app.store, backlog.key))) || undefined;
  return { ...need, folder: backlog.root, backlog: backlog.key, waiting, wantsWords: needsAnswer(drive) || undefined };
}

/** Nothing while it only waits for goals, which then have needs of their own. */
async function backlogNeed(app: App, key: string): Promise<Need | undefined> {
  const recorded = await backlogWithKey(app, key);
  const { pause, parked, description, file, root, updated_at: at } = recorded;
  if (parked?.areAll && parked.goals.length > 0 && !pause?.answered) return undefined;
  const backlog = {
    ...recorded,
    pause: pause && (await presentPause(app, pause, { ...description?.drive, at: Date.parse(at) })),
  };
  return jobNeed("backlog", backlogJob(app.store, key), backlog, {
    subject: key,
    name: basename(file),
    folder: root,
    agent: agentOf(app, description?.drive),
    at,
    commands: [{ line: nextForBacklog(app, backlog) }],
  });
}

/** What has stopped a whole backlog has stopped each goal that was at work, and is listed once. */
function isCoveredBy(whole: Need | undefined, reason: string): boolean {
  const same = whole?.reason === reason && !whole.answered;
  return same || reason === "interrupted" || reason === "driver_lost";
}

/** Of its oldest unknown effect. Only the owner, at the command line, can say what became of one. */
async function agentNeed(app: App, { agent, stuck }: AgentStatus): Promise<Need | undefined> {
  const [oldest] = stuck?.effects ?? [];
  if (!stuck || !oldest) return undefined;
  const { effectId, requestDigest, reason } = oldest;
  const { id, tenantId } = (await hostOf(app)).principal;
  const reconciling = (when: string, outcome: string): Need["commands"][number] => {
    const flags = ["--effect-id", effectId, "--request-digest", requestDigest, "--outcome", outcome];
    return {
      when,
      line: governanceCommand(
        app,
        ["governance", "reconcile", agent, ...flags, "--proof", `checked by ${id}`],
        tenantId,
      ),
    };
  };
  const more = stuck.count > 1 ? `, nor what became of ${stuck.count - 1} more` : "";
  return {
    id: `agent/${agent}`,
    kind: "agent",
    subject: agent,
    name: agent,
    reason: "unknown_effect",
    message: `Nobody knows whether ${effectId} happened (${reason})${more}.`,
    commands: [reconciling("If it happened", "succeeded"), reconciling("If it did not, and never can", "not_applied")],
  };
}

function parseId(id: string): { kind: string; subject: string } {
  const [, kind, subject] = /^(run|drive|backlog|agent)\/(.+)$/s.exec(id) ?? [];
  if (kind && subject) return { kind, subject };
  throw new RuntimeError("not_found", `"${id}" is not the ID of a need; see "agent-runtime needs"`);
}

/** What one job or agent needs, dismissed or not. */
export async function showNeed(app: App, id: string): Promise<Need | undefined> {
  const { kind, subject } = parseId(id);
  if (kind === "agent") return agentNeed(app, (await showAgent(app, subject)).status);
  return (kind === "run" ? runNeed : kind === "drive" ? driveNeed : backlogNeed)(app, subject);
}

/** A need that has been found and not yet read. */
interface Unread {
  /** 1 if it waits for an answer. */
  asks: number;
  read(): Promise<Need | undefined>;
}

async function unreadDrives(app: App, backlogs: Need[]): Promise<Unread[]> {
  const byKey = new Map(backlogs.map((need) => [need.subject, need]));
  const found: Unread[] = [];
  for (const { key, status, reason, backlog, asks } of maySee(app) ? await unattendedDrives(app.store) : []) {
    if (status === "running" && (await driveStore(app.store).isOwned(key))) continue;
    const cause = status === "running" ? "driver_lost" : (reason ?? status);
    if (!backlog || !isCoveredBy(byKey.get(backlog), cause)) found.push({ asks, read: () => driveNeed(app, key) });
  }
  return found;
}

async function unreadRuns(app: App): Promise<Unread[]> {
  const found: Unread[] = [];
  for (const { runId, tenant, running, asks } of await unattendedRuns(app.store)) {
    if (maySee(app, tenant ?? undefined) && !(running && (await runsOf(app).isOwned(runId))))
      found.push({ asks, read: () => runNeed(app, runId) });
  }
  return found;
}

async function existing(needs: Promise<Need | undefined>[]): Promise<Need[]> {
  return (await Promise.all(needs)).filter((need) => need !== undefined);
}

/** Questions come first. Of drives and runs there may be thousands, so only those that there is room for are read. */
export async function listNeeds(app: App, { limit = Infinity } = {}): Promise<Needs> {
  const backlogKeys = maySee(app) ? await unattendedBacklogs(app.store) : [];
  const backlogs = await existing(backlogKeys.map((key) => backlogNeed(app, key)));
  const agents = await existing((await listAgents(app)).map(({ status }) => agentNeed(app, status)));
  const ready = (need: Need): Unread => ({ asks: need.question ? 1 : 0, read: async () => need });
  const all = [
    ...backlogs.map(ready),
    ...(await unreadDrives(app, backlogs)),
    ...agents.map(ready),
    ...(await unreadRuns(app)),
  ].sort((a, b) => b.asks - a.asks);
  const needs: Need[] = [];
  for (const { read } of all.slice(0, limit)) {
    const need = await read();
    if (need) needs.push(need);
  }
  return { needs, total: needs.length + all.slice(limit).length };
}

/** Takes a job off the list until it stops anew. The job itself stays as it is. With `attempt`, only that one's stop. */
export async function dismissNeed(app: App, id: string, attempt?: number): Promise<Need> {
  const need = await showNeed(app, id);
  if (!need) throw movedOn(id);
  requireAttempt(need, attempt, id);
  if (need.kind === "agent" || need.attempt === undefined)
    throw conflict("an effect of unknown outcome holds money until it is reconciled");
  await permit(app, "dismissing what needs a person", need.agent);
  await dismissAttempt(app.store, id, need.attempt);
  return need;
}

/** Every run that has failed or lost its process. Gives their needs' IDs. */
export async function dismissFailedRuns(app: App): Promise<string[]> {
  const { needs } = await listNeeds(app);
  const failed = needs.filter(
    ({ kind, reason }) => kind === "run" && (reason === "failed" || reason === "interrupted"),
  );
  for (const { id, attempt } of failed) await dismissNeed(app, id, attempt);
  return failed.map(({ id }) => id);
}
