import { dirname, resolve } from "node:path";
import { refuseInsideTask } from "../process/inside-task.ts";
import type { Environment } from "../process/lookup.ts";
import type { Answer, Host } from "../run/adapters.ts";
import { artifactStoreOf } from "../run/artifacts/lookup.ts";
import { loadConfiguration, parseConfiguration } from "../run/config/load.ts";
import type { Configuration } from "../run/config/schema.ts";
import { type RunDetails, runDetails } from "../run/details.ts";
import { type ExecutionEngine, type ExecutionHandle, localEngine } from "../run/engine.ts";
import { type Adapters, hostOf, manifestOptions } from "../run/host.ts";
import { fileManifests, readRunDocument, readRunFile } from "../run/manifest/load.ts";
import type { AgentManifest, AgentRunManifest } from "../run/manifest/schema.ts";
import { overriding } from "../run/manifest/variables.ts";
import type { ArtifactReference } from "../run/models/schema.ts";
import { storeControlPlane } from "../run/remote/control-plane.ts";
import type { RemoteComputeLauncher } from "../run/remote/launcher.ts";
import { remoteEngine } from "../run/remote/remote-engine.ts";
import { resolveRun } from "../run/resolve.ts";
import { answerApproval, type RunRequest, type RunResult } from "../run/runs.ts";
import { sqlRunStore } from "../run/store/sql-run-store.ts";
import type { Worker, WorkerOptions } from "../run/workers/worker.ts";
import { openStore, storeLocation } from "../store/open.ts";
import type { Store } from "../store/store.ts";
import type { TaskResult } from "../task/run.ts";
import type { TaskManifest } from "../task/schema.ts";
import { Agent } from "./agent.ts";
import { Goal } from "./goal.ts";
import { type GovernanceFor, localGovernance } from "./governance.ts";
import { Lifetime } from "./lifetime.ts";
import { documentOf } from "./manifests.ts";
import { runManifestTask, type TaskOptions } from "./task.ts";

export interface RuntimeOptions extends Adapters {
  /** A file, a `postgres://` URL or `":memory:"`. By default the one that the command line uses. */
  store?: string;
  /** Models, connections and sandbox: a file, or what one would hold. */
  configuration?: string | Configuration;
  /** What the configuration's references and Tasks' `env` are read from. By default `process.env`. */
  env?: Environment;
  tenant?: string;
}

export interface RunOptions extends Pick<RunRequest, "runId" | "agent" | "journal" | "parallel" | "maxTotalTokens"> {
  variables?: Record<string, unknown>;
}

export interface Runtime extends AsyncDisposable {
  /** Whatever the command does, the answer is a result. Rejects only if it may not start. */
  runTask(manifest: string | TaskManifest, options?: TaskOptions): Promise<TaskResult<string>>;
  goal(journal: string): Goal;
  agent(id: string): Agent;
  /** Takes a file or a value, and resolves when the run stops. A run that fails or pauses resolves too. */
  run(manifest: string | AgentManifest | AgentRunManifest, options?: RunOptions): Promise<RunResult>;
  resume(runId: string, options?: Pick<RunOptions, "parallel" | "maxTotalTokens">): Promise<RunResult>;
  /** Records the answer to the approval that a run is paused on. `resume` continues the run. */
  answer(runId: string, answer: Answer): Promise<void>;
  /** Says whether the unknown effect that a run is paused on was applied. If so, its agent is charged. */
  resolve(runId: string, finding: { applied: boolean; output?: unknown }): Promise<void>;
  /** A completed run's variables, step results and transcript. */
  details(runId: string): Promise<RunDetails>;
  readArtifact(artifact: ArtifactReference): Promise<Uint8Array>;
  /** Checks a manifest and loads its sub-manifests, for `engine.submit`. */
  prepare(manifest: string | AgentManifest | AgentRunManifest, options?: RunOptions): Promise<RunRequest>;
  /** For runs that are not to be waited for. */
  readonly engine: ExecutionEngine;
  /** An engine that hands runs to the workers of a PostgreSQL store. */
  queue(): Promise<ExecutionEngine>;
  /** Makes this process one of those workers, until it is drained or the runtime is closed. */
  work(options: WorkerOptions): Promise<Worker>;
  /** An engine that executes each attempt on the launcher's compute, and keeps the run in this store. */
  remote(launcher: RemoteComputeLauncher): ExecutionEngine;
  /** Interrupts runs, Tasks and drives, waits for guarded effects, and closes the store. Runs stay resumable. */
  close(): Promise<void>;
}

async function hostFor(
  store: Store,
  { configuration, env = process.env, tenant, store: _, ...own }: RuntimeOptions,
): Promise<Host & Adapters> {
  const inFile = typeof configuration !== "object";
  const config = await (inFile
    ? loadConfiguration(configuration)
    : parseConfiguration(documentOf("the configuration", configuration, "invalid_config")));
  const folder = resolve(inFile && configuration ? dirname(configuration) : ".");
  return {
    ...hostOf(config, { env, folder }, own),
    runs: own.runs ?? sqlRunStore(store),
    governance: ({ tenant: named = tenant, settings: { journal } }) =>
      localGovernance(store, { tenant: named, journal, env }),
  };
}

async function prepare(
  host: Adapters,
  manifest: string | object,
  { variables = {}, journal, ...options }: RunOptions = {},
): Promise<RunRequest> {
  const { source, foreignConditions } = manifestOptions(host);
  const { request } = await (typeof manifest === "string"
    ? readRunFile(manifest, { source, foreignConditions })
    : readRunDocument(documentOf("the manifest", manifest), {
        source: source ?? fileManifests("."),
        foreignConditions,
      }));
  const given = Object.entries(documentOf("the variables", variables).value as object).map(([key, value]) => ({
    key,
    value,
  }));
  const defined = Object.entries({ ...options, journal: journal && resolve(journal) }).filter(
    ([, value]) => value !== undefined,
  );
  return { ...request, ...Object.fromEntries(defined), variables: overriding(request.variables ?? [], given) };
}

/** Everything that the command line does, on one store. */
export async function openRuntime(options: RuntimeOptions = {}): Promise<Runtime> {
  const { env = process.env, tenant } = options;
  const store = await openStore(storeLocation(options.store, env));
  const host = await hostFor(store, options).catch(async (error) => {
    await store.close();
    throw error;
  });
  const governance: GovernanceFor = (journal) => localGovernance(store, { tenant, journal, env });
  const lifetime = new Lifetime();
  const elsewhere = new AsyncDisposableStack();

  const { idle, ...local } = localEngine(host, { signal: lifetime.signal });
  // So that `agent-runtime run resume` finds the same file.
  const configuration = typeof options.configuration === "string" ? resolve(options.configuration) : undefined;
  const engine: ExecutionEngine = { ...local, submit: (request) => local.submit({ configuration, ...request }) };

  function resultOf(started: Promise<ExecutionHandle>): Promise<RunResult> {
    return lifetime.during(async () => engine.result(await started));
  }

  let closed: Promise<void> | undefined;
  function close(): Promise<void> {
    closed ??= Promise.allSettled([lifetime.end(), idle(), elsewhere.disposeAsync()]).then(() => store.close());
    return closed;
  }

  return {
    engine,
    close,
    [Symbol.asyncDispose]: close,
    runTask: (manifest, taskOptions) =>
      lifetime.during(
        (signal) => runManifestTask(manifest, { env, governance }, { ...taskOptions, signal }),
        taskOptions?.signal,
      ),
    goal: (journal) => new Goal(resolve(journal), store, governance, lifetime),
    agent: (id) => new Agent(id, governance, lifetime),
    prepare: (manifest, runOptions) => prepare(host, manifest, runOptions),
    run: (manifest, runOptions) => resultOf(prepare(host, manifest, runOptions).then(engine.submit)),
    resume: (runId, settings) => resultOf(engine.resume({ ...settings, runId })),
    details: (runId) => runDetails(host, runId),
    readArtifact: (artifact) => artifactStoreOf(host).get(artifact),

    queue: async () =>
      (await import("../run/workers/queue-engine.ts")).queueEngine(store, { governance: host.governance }),

    async work(workerOptions) {
      const { startWorker } = await import("../run/workers/worker.ts");
      return elsewhere.adopt(await startWorker(store, host, workerOptions), (worker) => worker.drain());
    },

    remote: (launcher) =>
      elsewhere.adopt(remoteEngine(storeControlPlane(host), launcher, { signal: lifetime.signal }), (remote) =>
        remote.idle(),
      ),

    async answer(runId, answer) {
      if (answer.approved) refuseInsideTask("approving a step");
      await answerApproval(host.runs, runId, answer);
    },

    async resolve(runId, finding) {
      refuseInsideTask("resolving an effect");
      await resolveRun(host, runId, finding);
    },
  };
}
