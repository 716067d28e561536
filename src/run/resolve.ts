// A person's word on an unknown effect, put both to its run and to its agent's ledger.
import { reconcile } from "../governance/ledger/reconcile.ts";
import { codeOf } from "../support/errors.ts";
import type { Host } from "./adapters.ts";
import { resolveEffect, runStatus } from "./runs.ts";
import type { RunRecord } from "./store/run-store.ts";

/**
 * An effect that was applied is charged what it holds. A retry releases nothing: people also choose it when they do
 * not know, and the first try may yet arrive, so a refund could let the agent spend past its cap.
 */
export async function resolveRun(
  { runs, governance }: Pick<Host, "runs" | "governance">,
  runId: string,
  finding: { applied: boolean; output?: unknown },
): Promise<RunRecord> {
  const paused = await runStatus(runs, runId);
  const { agent, pause: { effectId } = {} } = paused;
  const authority = finding.applied && effectId ? await governance?.(paused) : undefined;
  const resolved = await resolveEffect(runs, runId, finding);
  if (!agent || !effectId || !authority) return resolved;

  const proof = `the run "${runId}" was resolved as applied`;
  await reconcile(authority.host, agent, { effectId, outcome: "succeeded", proof }).catch((error) => {
    // The ledger has its answer already, or this person may answer only for the run.
    if (codeOf(error) !== "conflict" && codeOf(error) !== "forbidden") throw error;
  });
  return resolved;
}
