import { briefOf } from "../goal/brief.ts";
import { commandAgent } from "../goal/drive/agent.ts";
import { type DriveOptions, type DriveResult, driveGoal } from "../goal/drive/drive.ts";
import { type InitInput, initGoal } from "../goal/init.ts";
import type { EvidenceInput } from "../goal/journal/evidence.ts";
import { realLocation } from "../goal/journal/file.ts";
import type { Journal } from "../goal/journal/schema.ts";
import type { AdvanceInput, ItemInput } from "../goal/journal/transitions.ts";
import type { Revision } from "../goal/mutate.ts";
import { addEvidence, addItem, advancePhase, checkItem } from "../goal/operations.ts";
import { type Verification, verifyGoal } from "../goal/proof/verify.ts";
import { readGoal } from "../goal/read.ts";
import type { GoalLocation } from "../goal/standing.ts";
import type { Store } from "../store/store.ts";
import type { GovernanceFor } from "./governance.ts";
import type { Lifetime } from "./lifetime.ts";

export interface GoalDrive extends Omit<DriveOptions, "journal" | "agent" | "governor"> {
  /** Run for each turn, with the brief on its standard input. */
  command: string[];
  /** Variables to pass on to it. */
  env?: string[];
  turnTimeoutMs?: number;
  /** The governed agent that answers for every turn. */
  agent?: string;
}

/** A Goal's journal. Each change names the `revision` that it expects, or `"latest"`, and gives the new journal. */
export class Goal {
  constructor(
    private readonly journal: string,
    private readonly store: Store,
    private readonly governance: GovernanceFor,
    private readonly lifetime: Lifetime,
  ) {}

  get #location(): GoalLocation {
    return { path: realLocation(this.journal), store: this.store };
  }

  async init(input: InitInput): Promise<Journal> {
    return (await initGoal(this.#location, input)).journal;
  }

  async status(): Promise<Journal> {
    return (await readGoal(this.#location)).journal();
  }

  async add(revision: Revision, item: ItemInput): Promise<Journal> {
    return (await addItem(this.#location, revision, item)).journal;
  }

  /** Completes an item: by running its check if it has one, and otherwise on the strength of `evidence`. */
  async check(revision: Revision, item: string, evidence?: EvidenceInput[]): Promise<Journal> {
    return (await checkItem(this.#location, revision, { item, evidence })).journal;
  }

  async evidence(revision: Revision, phase: string, evidence: EvidenceInput[]): Promise<Journal> {
    return (await addEvidence(this.#location, revision, { phase, evidence })).journal;
  }

  async advance(revision: Revision, input: AdvanceInput): Promise<Journal> {
    return (await advancePhase(this.#location, revision, input)).journal;
  }

  /** A brief from which an agent with no memory can continue. */
  async next(): Promise<string> {
    return briefOf(this.store, await readGoal(this.#location));
  }

  /** Runs the checks and resolves the evidence, changing nothing. */
  async verify(options?: { signal?: AbortSignal }): Promise<Verification> {
    return verifyGoal(this.#location, await readGoal(this.#location, { adopt: false }), options);
  }

  /** Runs an agent, turn after turn, until the goal is proven or there is a reason to pause. */
  drive({ command, env, turnTimeoutMs, agent: agentId, ...options }: GoalDrive): Promise<DriveResult> {
    return this.lifetime.during(async (signal) => {
      const governor = agentId === undefined ? undefined : { agentId, host: (await this.governance()).host };
      const agent = commandAgent(command, { env, timeoutMs: turnTimeoutMs });
      return driveGoal(this.store, { ...options, journal: this.journal, agent, governor, signal });
    }, options.signal);
  }
}
