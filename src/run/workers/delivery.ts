// What a worker does with one delivery of a job.
import { codeOf, messageOf, RuntimeError } from "../../support/errors.ts";
import type { Host } from "../adapters.ts";
import { expandEvent } from "../events.ts";
import { startAttempt } from "../execute/attempt.ts";
import { readHistory } from "../execute/journal.ts";
import { deliver } from "../execute/sinks.ts";
import { preflight } from "../plan/preflight.ts";
import { addendum } from "../runs.ts";
import type { Checkpoint, RunRecord, RunStore, Ticket } from "../store/run-store.ts";
import { Lull } from "./lull.ts";
import { type Delivery, mayClaim, newTicket, punched, SUSPECT_AFTER, whyHopeless } from "./tickets.ts";

export interface Shift {
  host: Host;
  /** Runs go back to the queue as soon as they have no call in flight. */
  draining: AbortSignal;
  /** Runs go back at once. */
  leaving: AbortSignal;
  /** Runs `work` when no other that was given here is running. */
  alone(work: () => Promise<void>): Promise<void>;
}

/** The run store as an attempt sees it: only this delivery can claim the run, and what it leaves is queued again. */
function underTicket(runs: RunStore, delivery: Delivery, ticket: Ticket, onLull: () => void): RunStore {
  const lull = new Lull();
  return {
    ...runs,
    async append(runId, checkpoint) {
      const appended = await runs.append(runId, checkpoint);
      if (lull.follows(checkpoint.events)) onLull();
      return appended;
    },
    transition: (runId, decide) =>
      runs.transition(runId, (run) => {
        const change = decide(run);
        if (change?.status === "interrupted") return { ...change, status: "queued", ticket: newTicket() };
        if (change?.status !== "running") return change;
        if (mayClaim(run, delivery)) return { ...change, ticket };
        throw new RuntimeError("conflict", `another worker has the run "${runId}"`);
      }),
  };
}

/** Ends a run that no attempt can be made at. */
async function fail(host: Host, runId: string, delivery: Delivery, cause: unknown): Promise<void> {
  const data = { error: { code: codeOf(cause) ?? "internal", message: messageOf(cause) } };
  let checkpoint: Checkpoint | undefined;
  await host.runs.transition(runId, (run) => {
    if (!mayClaim(run, delivery)) return undefined;
    checkpoint = addendum(run, { type: "run.failed", data });
    return { status: "failed", stop: data, checkpoint };
  });
  for (const event of checkpoint?.events ?? []) deliver(host, expandEvent(runId, checkpoint?.attempt ?? 0, event));
}

async function progressOf(runs: RunStore, { runId, attempt }: RunRecord): Promise<number> {
  if (attempt === 0) return 0;
  const { records, endings } = await readHistory(runs, runId);
  return records.size + endings.size;
}

async function attempt(
  { host, draining, leaving }: Shift,
  runId: string,
  delivery: Delivery,
  ticket: Ticket,
): Promise<void> {
  const { manifest, variables } = await host.runs.definition(runId);
  const plan = await preflight(manifest, host).catch((error) => fail(host, runId, delivery, error));
  if (!plan) return;
  const handOver = new AbortController();
  const runs = underTicket(host.runs, delivery, ticket, () => draining.aborted && handOver.abort());
  const signal = AbortSignal.any([handOver.signal, leaving]);
  const { ended } = await startAttempt({ ...host, runs }, runId, { plan, variables }, { signal, takeover: true });
  await ended;
}

/** Resolves when the job has nothing more to do. If it rejects, the job is to be delivered again. */
export async function takeDelivery(shift: Shift, runId: string, delivery: Delivery): Promise<void> {
  const { runs } = shift.host;
  const run = await runs.find(runId);
  if (!run || !mayClaim(run, delivery)) return;
  const ticket = punched(run.ticket, delivery, await progressOf(runs, run));
  const reason = whyHopeless(run.ticket, ticket);
  if (reason) {
    const message = `the run "${runId}" was given up: ${reason}. It may need more memory than they have`;
    return fail(shift.host, runId, delivery, new RuntimeError("workers_lost", message));
  }
  const work = (): Promise<void> => attempt(shift, runId, delivery, ticket);
  // Suspects take turns, so that the run which kills a worker does not condemn those that were beside it.
  await (ticket.losses >= SUSPECT_AFTER ? shift.alone(work) : work());
}
