// What can be done to a goal that exists.
import { dirname, relative } from "node:path";
import type { Change } from "./journal/change.ts";
import type { EvidenceInput } from "./journal/evidence.ts";
import { hasChecks } from "./journal/rules.ts";
import * as transitions from "./journal/transitions.ts";
import { GATED_PHASES } from "./journal/vocabulary.ts";
import { type Mutated, mutate, type Plan, type Revision } from "./mutate.ts";
import type { Proof, ProofOptions } from "./proof/checks.ts";
import { type Head, workspaceOf } from "./read.ts";
import type { GoalLocation } from "./standing.ts";

export interface ProvingOptions extends ProofOptions {
  /** Checks that have just been run, to use in place of running them again. */
  proof?: Proof;
}

/** A workspace as a journal records it. */
export function recordedWorkspace(journalPath: string, workspace: string): string {
  return relative(dirname(journalPath), workspace) || ".";
}

export function addItem(
  location: GoalLocation,
  revision: Revision,
  item: transitions.ItemInput & { checkEnv?: string[] },
): Promise<Mutated> {
  const workspace = (head: Head): string => recordedWorkspace(location.path, workspaceOf(location.path, head));
  const plan: Plan = (head) =>
    transitions.add(head.journal().goal, item, head.journal().goal.workspace ?? workspace(head));
  return mutate(location, { revision, request: ["add", item], plan });
}

/** Completes an item: by running its check if it has one, and otherwise on the strength of `evidence`. */
export function checkItem(
  location: GoalLocation,
  revision: Revision,
  { item: id, evidence = [] }: { item: string; evidence?: EvidenceInput[] },
  options: ProvingOptions = {},
): Promise<Mutated> {
  const plan: Plan = (head) => {
    const { goal } = head.journal();
    const { check, observed } = transitions.itemOf(goal, id);
    if (!check || evidence.length > 0) return transitions.claim(goal, id, evidence);
    return afterChecks(location, head, [id], options, (_, observations) => {
      const nothingNew = observations[0]?.observed.fingerprint === observed?.fingerprint;
      return nothingNew && revision === "latest" ? undefined : { type: "prove", observations };
    });
  };
  const looksAtWorkspace = evidence.length === 0;
  return mutate(location, { revision, request: ["check", id, evidence], looksAtWorkspace, plan });
}

/** Completes, in one revision, the `items` whose checks `proof` saw pass. */
export function proveItems(location: GoalLocation, items: string[], proof: Proof): Promise<Mutated> {
  const plan: Plan = (head) =>
    afterChecks(location, head, items, { proof }, (_, observations) => ({ type: "prove", observations }));
  return mutate(location, { revision: "latest", request: ["prove", items], looksAtWorkspace: true, plan });
}

export function addEvidence(
  location: GoalLocation,
  revision: Revision,
  { phase, evidence }: { phase: string; evidence: EvidenceInput[] },
): Promise<Mutated> {
  const plan: Plan = (head) => transitions.addEvidence(head.journal().goal, phase, evidence);
  return mutate(location, { revision, request: ["evidence", phase, evidence], plan });
}

export function advancePhase(
  location: GoalLocation,
  revision: Revision,
  input: transitions.AdvanceInput,
  options: ProvingOptions = {},
): Promise<Mutated> {
  const plan: Plan = (head) => {
    const { goal } = head.journal();
    const change = transitions.advance(goal, input);
    const guarded = hasChecks(goal) || goal.protected;
    if (!guarded || !GATED_PHASES.includes(change.phase)) return change;
    return afterChecks(location, head, undefined, options, (later, observations) => ({
      ...transitions.advance(later.journal().goal, input),
      observations,
    }));
  };
  return mutate(location, { revision, request: ["advance", input], plan });
}

/** Runs the checks of `items`, or all, and goes on to `then` only if they passed under the rules that still hold. */
function afterChecks(
  location: GoalLocation,
  head: Head,
  items: string[] | undefined,
  options: ProvingOptions,
  then: (head: Head, observations: Extract<Change, { type: "prove" }>["observations"]) => Change | undefined,
): () => Promise<Plan> {
  return async () => {
    const { observationsOf, proveAndRecord } = await import("./proof/outcomes.ts");
    const proof = options.proof ?? (await proveAndRecord(location, head, { ...options, items }));
    return (later) => then(later, observationsOf(proof, later.journal().goal, items));
  };
}
