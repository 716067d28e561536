// One goal in the hands of a drive: takes turns, and keeps the journal what the store says it is.

import { type Spend, usageOf } from "../../governance/meter/spend.ts";
import type { Usage } from "../../governance/pricing/usage.ts";
import { isFile } from "../../store/open.ts";
import { RuntimeError } from "../../support/errors.ts";
import type { Governor } from "../../task/governed.ts";
import { resolveWorkspace } from "../../task/workspace.ts";
import { briefOf } from "../brief.ts";
import { ruleChanges, rulesOf } from "../journal/rules.ts";
import type { Goal } from "../journal/schema.ts";
import { missionOf } from "../mission.ts";
import type { Proof } from "../proof/checks.ts";
import { type DigestCache, fingerprint } from "../proof/fingerprint.ts";
import { proveAndRecord } from "../proof/outcomes.ts";
import { currentVerdicts, type Verdict } from "../proof/verdicts.ts";
import { type Head, lockGoal, readHead, workspaceOf } from "../read.ts";
import { goalsAt } from "../records.ts";
import { restoreGoal } from "../repair.ts";
import type { GoalLocation } from "../standing.ts";
import type { Agent } from "./agent.ts";
import { excuses, type Setback } from "./setbacks.ts";
import { applyReports } from "./settle.ts";
import { Transcript } from "./transcript.ts";
import {
  beginTurn,
  closeTurn,
  type DriveRecord,
  driveOf,
  excuseTurn,
  interruptTurn,
  isInTurn,
  lastTurn,
  type Turn,
  type TurnId,
} from "./turns.ts";

const JOURNAL_RESTORED = "journal: it was edited, reverted or deleted, and has been restored; leave it to the runtime";

export type DriveEvent =
  | { type: "turn_started"; turn: number; uncounted: number; goal: Goal; items: Verdict[] }
  | { type: "output"; line: string }
  | { type: "usage"; usage: Usage }
  | { type: "waiting"; ms: number; message: string }
  | { type: "check_started"; item: string }
  | { type: "turn_settled"; turn: Omit<Turn, "output">; goal: Goal; items: Verdict[] };

interface DriverOptions {
  agent: Agent;
  governor?: Governor;
  signal?: AbortSignal;
  onEvent?(event: DriveEvent): void;
}

export interface SettledTurn {
  proof?: Proof;
  blocked?: string;
  stalled: boolean;
  setback?: Setback;
  /** Whether a model answered the agent, as far as is known. */
  answered?: boolean;
}

/** What a turn must change, besides the workspace, not to count as a stall. */
function progressOf({ current_phase, state, acceptance }: Goal): string {
  return JSON.stringify([current_phase, state, acceptance.map(({ id, status }) => [id, status])]);
}

async function headOf(location: GoalLocation): Promise<Head> {
  using _lock = await lockGoal(location);
  return await readHead(location);
}

/** A password, or any parameter that might be one, stays with the driver. */
function holdsCredential(location: string): boolean {
  const url = isFile(location) ? null : URL.parse(location);
  return !isFile(location) && (!url || Boolean(url.password) || /pass|key|token|secret/i.test(url.search));
}

export class Driver {
  readonly #digests: DigestCache = new Map();

  private constructor(
    private readonly location: GoalLocation,
    private readonly askedPath: string,
    private readonly options: DriverOptions,
    private head: Head,
  ) {}

  static async open(location: GoalLocation, askedPath: string, options: DriverOptions): Promise<Driver> {
    const known = (await goalsAt(location.store, location.path)).find((row) => row.is_current);
    if (known && (await isInTurn(location.store, known.key))) await restoreGoal(location, known.key);
    return new Driver(location, askedPath, options, await headOf(location));
  }

  get key(): string {
    return this.head.row.key;
  }

  get goal(): Goal {
    return this.head.journal().goal;
  }

  async record(): Promise<DriveRecord> {
    const record = await driveOf(this.location.store, this.key);
    if (!record) throw new RuntimeError("store_io", `the store has lost the drive of goal ${this.goal.id}`);
    return record;
  }

  prove(fingerprint?: string): Promise<Proof> {
    const { signal, onEvent } = this.options;
    const onCheck = (item: string): void => onEvent?.({ type: "check_started", item });
    return proveAndRecord(this.location, this.head, { signal, fingerprint, onCheck });
  }

  async takeTurn(turn: number): Promise<SettledTurn | undefined> {
    const { store, path } = this.location;
    const { agent, signal, onEvent } = this.options;
    const workspace = resolveWorkspace(workspaceOf(path, this.head));
    const phase = this.goal.current_phase;
    const before = { fingerprint: await this.#fingerprint(), progress: progressOf(this.goal) };
    const findMission = async () => missionOf(store, this.key, this.goal);
    const governor = this.options.governor && { ...this.options.governor, findMission };
    const runtimeEnv = {
      AGENT_RUNTIME_JOURNAL: path,
      AGENT_RUNTIME_PHASE: phase,
      AGENT_RUNTIME_BIN: process.execPath,
      ...(!holdsCredential(store.location) && { AGENT_RUNTIME_STORE: store.location }),
      ...(governor && { AGENT_RUNTIME_TENANT: governor.host.principal.tenantId }),
    };
    const checks = rulesOf(this.goal).checks.map(({ command }) => command);
    const run = await agent({
      workspace,
      brief: await briefOf(store, this.head),
      checks,
      runtimeEnv,
      governor,
      signal,
    });

    const id = { goal: this.key, turn };
    await beginTurn(store, id, phase, this.askedPath);
    const { uncounted } = await this.record();
    onEvent?.({ type: "turn_started", turn, uncounted, goal: this.goal, items: await this.#verdicts() });
    const transcript = new Transcript(store, id, (line) => onEvent?.({ type: "output", line }));
    const onSpend = (total: Spend): void => onEvent?.({ type: "usage", usage: usageOf(total) });
    const { exit_code, duration_ms, rejection, stoppedBy, spent, setback } = await run(transcript, { signal, onSpend });
    const usage = spent && usageOf(spent);
    const tokens = usage?.totalTokens ?? 0;
    if (excuses(setback, tokens)) await excuseTurn(store, id);
    await transcript.end({ exit_code, duration_ms, rejection, usage });
    if (stoppedBy) {
      // Neither its reports nor the checks, which run its code, go ahead until the agent may work again.
      await this.#interrupt(id);
      throw stoppedBy;
    }
    const settled = await this.settleLeftover(setback && setback.kind !== "permission" ? undefined : before);
    return settled && { ...settled, setback, answered: tokens > 0 };
  }

  /** Settles the latest turn if it is not yet. Without `before`, it was cut short, and is not held to be a stall. */
  async settleLeftover(before?: { fingerprint: string; progress: string }): Promise<SettledTurn | undefined> {
    const { store } = this.location;
    const turn = await lastTurn(store, this.key);
    if (!turn || turn.state === "settled") return undefined;
    const id = { goal: this.key, turn: turn.turn };
    try {
      let restored = await this.#restore();
      this.options.signal?.throwIfAborted();
      const { rules, stalls } = await this.record();
      // Its reports wait for a person to accept the new rules.
      if (ruleChanges(rules, rulesOf(this.goal)).length > 0)
        return await interruptTurn(store, id).then(() => undefined);

      const content = await this.#fingerprint();
      const proof = await this.prove(content);
      restored = (await this.#restore()) || restored;
      const { goal, blocked, ...applied } = await applyReports(this.location, this.goal, turn, proof);
      const refusals = [...(restored ? [JOURNAL_RESTORED] : []), ...applied.refusals];
      const stalled = before?.fingerprint === content && before.progress === progressOf(goal);
      await closeTurn(store, id, refusals, stalled ? stalls + 1 : before ? 0 : stalls);
      this.head = await headOf(this.location);
      this.options.onEvent?.({
        type: "turn_settled",
        turn: { ...turn, refusals },
        goal,
        items: await this.#verdicts(),
      });
      return { proof, blocked, stalled };
    } catch (error) {
      if (this.options.signal?.aborted || (error instanceof RuntimeError && error.resumable)) await this.#interrupt(id);
      throw error;
    }
  }

  async #interrupt(id: TurnId): Promise<void> {
    await this.#restore();
    await interruptTurn(this.location.store, id);
  }

  /** Undoes whatever was done to the file other than through the store. Says whether there was anything. */
  async #restore(): Promise<boolean> {
    const { rewritten } = await restoreGoal(this.location, this.key);
    this.head = await headOf(this.location);
    return rewritten;
  }

  #fingerprint(): Promise<string> {
    return fingerprint(this.location, resolveWorkspace(workspaceOf(this.location.path, this.head)), this.#digests);
  }

  #verdicts(): Promise<Verdict[]> {
    return currentVerdicts(this.location.store, this.key, this.goal);
  }
}
