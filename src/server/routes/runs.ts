// The ExecutionEngine over HTTP. Resolving an unknown effect asserts an outcome, so that stays on the command line.

import Type from "typebox";
import { RunEnvelope } from "../../events/schema.ts";
import { conflict } from "../../governance/denial.ts";
import type { Host } from "../../governance/host.ts";
import type { AgentManifestSource } from "../../run/adapters.ts";
import type { ExecutionEngine } from "../../run/engine.ts";
import { parseCursor } from "../../run/events.ts";
import { loadAgent, settingsOfRequest } from "../../run/manifest/load.ts";
import { AgentManifest, AgentRunManifest } from "../../run/manifest/schema.ts";
import {
  answerApproval,
  cancelRun,
  createRun,
  isFinal,
  listRuns,
  noSuchRun,
  runEvents,
  runResult,
  runStatus,
} from "../../run/runs.ts";
import { type RunFilter, type RunRecord, type Settings, STATUSES } from "../../run/store/run-store.ts";
import { sqlRunStore } from "../../run/store/sql-run-store.ts";
import type { Store } from "../../store/store.ts";
import { RuntimeError } from "../../support/errors.ts";
import { Closed } from "../../support/validator.ts";
import * as Reply from "../replies.ts";
import { isInTenant, type Parties, requireRight } from "../rights.ts";
import { type Call, DEFAULT_LIMIT, Limit, type Route, route } from "../route.ts";
import { eventStream } from "../sse.ts";

const { Optional } = Type;
const MAX_SUBMISSION_BYTES = 16 * 2 ** 20;
const LONGEST_WAIT_MS = 20_000;
/** At a time, to get past those of other tenants. */
const RUNS_SCANNED = 1000;
const SUBMITTED = "manifest";

const { runId, variables, execution, budget } = AgentRunManifest.properties;
const Submission = Closed({
  manifest: Optional(AgentManifest),
  manifestRef: Optional(Type.String({ minLength: 1, description: "In place of manifest: a file of the server's" })),
  agent: Optional(Type.String({ minLength: 1, description: "The governed agent that answers for the run" })),
  ...{ runId, variables, execution, budget },
});

export interface RunOptions {
  /** What executes runs on behalf of a request's principal. */
  engineFor(caller: Host): ExecutionEngine | Promise<ExecutionEngine>;
  /** Where `manifestRef` may lead. Without it, nowhere. */
  manifests?: AgentManifestSource;
  /** The engine brings a condition language of its own. */
  foreignConditions?: boolean;
  /** Where the engine's adapters come from. A run that was started with other files is not continued with these. */
  files?: Pick<Settings, "configuration" | "runtimeModule">;
}

const NO_FILES: AgentManifestSource = {
  async load(ref) {
    throw new RuntimeError("invalid_manifest", `"${ref}": this server reads no manifests; pass --manifests to serve`);
  },
};

export function runRoutes(
  store: Store,
  { engineFor, manifests = NO_FILES, files = {}, foreignConditions }: RunOptions,
): Route[] {
  const runs = sqlRunStore(store);

  async function visibleRun(call: Call<{ runId: string }>): Promise<RunRecord> {
    const run = await runStatus(runs, call.params.runId);
    if (!isInTenant(call, run.tenant)) throw noSuchRun(run.runId);
    return run;
  }

  async function controlledRun(call: Call<{ runId: string }>, right: "missions" | "approvals"): Promise<RunRecord> {
    const run = await visibleRun(call);
    await requireRight(call, run.agent, right);
    return run;
  }

  async function visibleRuns(call: Parties, filter: RunFilter): Promise<RunRecord[]> {
    const visible: RunRecord[] = [];
    for (let { before, limit } = filter; visible.length < filter.limit; limit = RUNS_SCANNED) {
      const page = await listRuns(runs, { ...filter, before, limit });
      visible.push(...page.filter(({ tenant }) => isInTenant(call, tenant)));
      if (page.length < limit) break;
      before = page.at(-1)?.runId;
    }
    return visible.slice(0, filter.limit);
  }

  function requireOwnConfiguration(run: RunRecord): void {
    const { configuration = files.configuration, runtimeModule = files.runtimeModule } = run.settings;
    if (isFinal(run) || (configuration === files.configuration && runtimeModule === files.runtimeModule)) return;
    throw conflict(
      `the run "${run.runId}" uses another configuration than this server; resume it from the command line`,
    );
  }

  function answering(id: "approve" | "reject", summary: string): Route {
    return route({
      id: `${id}Run`,
      method: "POST",
      path: `/runs/:runId/${id}`,
      summary,
      body: Closed({
        response: Optional(Type.String()),
        attempt: Optional(Type.Integer({ description: "Refuse if the run has since moved on to another question" })),
      }),
      reply: Reply.Run,
      async handle(call) {
        const { runId, attempt } = await controlledRun(call, "approvals");
        const { body } = call;
        if ((body.attempt ?? attempt) !== attempt) throw conflict(`the run "${runId}" has moved on; look at it again`);
        return answerApproval(runs, runId, { approved: id === "approve", response: body.response });
      },
    });
  }

  return [
    route({
      id: "listRuns",
      method: "GET",
      path: "/runs",
      summary: "Runs, newest first",
      query: Closed({
        status: Optional(Type.Enum([...STATUSES])),
        before: Optional(Type.String({ description: "The last run of the page before" })),
        limit: Limit,
      }),
      reply: Type.Array(Reply.Run),
      handle: (call) => visibleRuns(call, { limit: DEFAULT_LIMIT, ...call.query }),
    }),
    route({
      id: "submitRun",
      method: "POST",
      path: "/runs",
      summary: "Start a run or, with the same content under an ID that exists, continue it",
      body: Submission,
      maxBodyBytes: MAX_SUBMISSION_BYTES,
      reply: Reply.Run,
      async handle(call) {
        const { host, body } = call;
        const { manifest: value, manifestRef, agent, runId: wanted, variables } = body;
        if (!value === !manifestRef) throw new RuntimeError("invalid_request", "give either manifest or manifestRef");
        await requireRight(call, agent, "missions");
        const { location, ...content } = manifestRef ? await manifests.load(manifestRef) : { location: "", value };
        // A submitted manifest is in no file, so its references start from the top of the server's.
        const source: AgentManifestSource = {
          load: (ref, from) => manifests.load(ref, from === SUBMITTED ? undefined : from),
        };
        const manifest = await loadAgent(
          { name: location || SUBMITTED, code: "invalid_manifest", ...content },
          { source, foreignConditions },
        );
        const request = { ...settingsOfRequest(body), ...files, manifest, variables, agent, runId: wanted };

        const existing = wanted === undefined ? undefined : await runs.find(wanted);
        if (existing && !isInTenant(call, existing.tenant)) throw conflict(`the run ID "${existing.runId}" is taken`);
        if (existing) requireOwnConfiguration(existing);
        // Asking again for a run that is executing joins it, once its content is seen to be the same.
        const joined = existing && (await runStatus(runs, existing.runId)).status === "running";
        const { runId } = joined
          ? await createRun(runs, { ...request, tenant: existing.tenant })
          : await (await engineFor(host)).submit(request);
        return runStatus(runs, runId);
      },
    }),
    route({
      id: "getRun",
      method: "GET",
      path: "/runs/:runId",
      summary: "Where a run stands",
      reply: Reply.Run,
      handle: visibleRun,
    }),
    route({
      id: "getRunResult",
      method: "GET",
      path: "/runs/:runId/result",
      summary: "Where a run stands, with its output if it has completed",
      query: Closed({ wait: Optional(Type.Boolean({ description: "Wait up to 20 seconds for the run to stop" })) }),
      reply: Reply.RunResult,
      async handle(call) {
        const { runId } = await visibleRun(call);
        const signal = AbortSignal.any([call.request.signal, AbortSignal.timeout(LONGEST_WAIT_MS)]);
        return runResult(runs, runId, { ...call.query, signal }).catch(() => runResult(runs, runId));
      },
    }),
    route({
      id: "streamRunEvents",
      method: "GET",
      path: "/runs/:runId/events",
      summary: "A run's events, as server-sent events, until it stops",
      query: Closed({
        after: Optional(Type.String({ description: "ATTEMPT:SEQUENCE; Last-Event-ID overrides it" })),
        follow: Optional(Type.Boolean({ default: true, description: "If false, only the events so far" })),
      }),
      reply: RunEnvelope,
      stream: true,
      async handle(call) {
        const { runId } = await visibleRun(call);
        const { follow = true } = call.query;
        const after = parseCursor(call.request.headers.get("last-event-id") || call.query.after || "0:0", "the cursor");
        return eventStream((signal) => runEvents(runs, runId, { after, follow, signal }), call);
      },
    }),
    route({
      id: "resumeRun",
      method: "POST",
      path: "/runs/:runId/resume",
      summary: "Continue a run that was interrupted, paused or failed",
      body: Closed({ execution, budget }),
      reply: Reply.Run,
      async handle(call) {
        const run = await controlledRun(call, "missions");
        if (run.status === "running") return run;
        requireOwnConfiguration(run);
        await (await engineFor(call.host)).resume({ ...settingsOfRequest(call.body), runId: run.runId });
        return runStatus(runs, run.runId);
      },
    }),
    route({
      id: "cancelRun",
      method: "POST",
      path: "/runs/:runId/cancel",
      summary: "End a run for good",
      reply: Reply.Run,
      handle: async (call) => cancelRun(runs, (await controlledRun(call, "missions")).runId),
    }),
    answering("approve", "Approve the step that a run is paused on; resume then continues it"),
    answering("reject", "Reject the step that a run is paused on; resume then applies its onReject"),
  ];
}
