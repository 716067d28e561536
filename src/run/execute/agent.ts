import { State } from "../language/state.ts";
import type { Override } from "../manifest/schema.ts";
import { initialVariables } from "../manifest/variables.ts";
import type { PlannedAgent, StepContext } from "../steps/step.ts";
import { runAsDataflow } from "./dataflow.ts";
import { checkOutputSize } from "./limits.ts";
import { finalOutput } from "./output.ts";
import { runInOrder, type StepResult } from "./run-step.ts";

export interface AgentResult {
  output: unknown;
  state: State;
  results: StepResult[];
}

/** Executes a manifest, the run's own or a sub-run's, on variables of its own. */
export async function runAgent(
  { manifest, steps, projected, orderMatters }: PlannedAgent,
  overrides: Override[],
  outer: Omit<StepContext, "agent" | "state">,
  parallel?: number,
): Promise<AgentResult> {
  const state = new State(initialVariables(manifest, overrides));
  // The names of the loops around a sub-run mean nothing inside it.
  const iterations = outer.iterations.map(({ index }) => ({ index, varies: new Set<string>() }));
  const context = { ...outer, state, iterations, agent: { manifest, finished: false } };
  const results =
    parallel && !orderMatters ? await runAsDataflow(steps, context, parallel) : await runInOrder(steps, context, true);
  const output = finalOutput(results, projected);
  checkOutputSize(output, manifest.limits);
  return { output, state, results };
}
