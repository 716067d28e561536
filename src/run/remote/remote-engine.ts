import { codeOf, messageOf, RuntimeError } from "../../support/errors.ts";
import { clipStart } from "../../support/text.ts";
import { type ExecutionEngine, type ExecutionHandle, unlessAborted } from "../engine.ts";
import { isObject, parseJson } from "../language/values.ts";
import type { Settings } from "../store/run-store.ts";
import type { Lease, RemoteExecutionControlPlane } from "./control-plane.ts";
import type { Compute, RemoteComputeLauncher } from "./launcher.ts";
import { type Call, type Failure, linesOf, PROTOCOL_VERSION, type Reply, type WorkerMessage } from "./protocol.ts";
import type { RunServices } from "./relay.ts";
import type { Invocation } from "./schema.ts";
import { sealInvocation } from "./seal.ts";

const KEPT_ERROR_BYTES = 2000;

function failureOf(error: unknown): Failure {
  return { code: codeOf(error) ?? "compute_failed", message: messageOf(error) };
}

async function invocationFor(runId: string, { attempt, services }: Lease, settings: Settings): Promise<Invocation> {
  const { manifest, variables } = await services.definition();
  const { parallel: maxConcurrency, maxTotalTokens } = settings;
  const request = {
    ...{ manifest: { ...manifest }, runId, attempt },
    ...(attempt === 1 ? { variables } : { checkpointReference: runId }),
    ...(maxConcurrency && { execution: { mode: "parallel", maxConcurrency } as const }),
    ...(maxTotalTokens && { budget: { maxTotalTokens } }),
  };
  return { protocolVersion: PROTOCOL_VERSION, action: attempt === 1 ? "run" : "resume", request };
}

async function answer(services: RunServices, { id, method, parameters }: Call): Promise<Reply> {
  try {
    if (!Object.hasOwn(services, method)) throw new RuntimeError("internal", `the control plane has no "${method}"`);
    return { id, value: await Reflect.apply(services[method as keyof RunServices], services, parameters) };
  } catch (error) {
    return { id, error: failureOf(error) };
  }
}

async function tailOf(stream: AsyncIterable<Uint8Array>): Promise<string> {
  let tail = "";
  for await (const line of linesOf(stream)) tail = clipStart(`${tail}\n${line}`, KEPT_ERROR_BYTES);
  return tail.trim();
}

/** Serves a worker until it has gone. Gives the reason why, which matters only if the run is left unfinished. */
async function converse(compute: Compute, invocation: object, lease: Lease, onBegun: () => void): Promise<Failure> {
  const errors = tailOf(compute.errors).catch(messageOf);
  let written = Promise.resolve();
  // A worker that cannot be written to shows it by ending.
  const send = (message: object): void => {
    written = written.then(() => compute.write(Buffer.from(`${JSON.stringify(message)}\n`))).catch(() => {});
  };
  send(invocation);
  for await (const line of linesOf(compute.output)) {
    // An image's start-up script or a host's adapter may print things of its own.
    const parsed = parseJson(line);
    if (!isObject(parsed) || parsed.protocolVersion !== PROTOCOL_VERSION) continue;
    const message = parsed as WorkerMessage;
    if (message.type === "call") send(await answer(lease.services, message.call));
    if (message.type === "error") return { code: message.error.details.code, message: message.error.message };
    if (message.type === "event") {
      lease.observe(message.event);
      onBegun();
    }
  }
  await compute.cancel();
  return {
    code: "compute_failed",
    message: `the worker ended without a result${(await errors) && `: ${await errors}`}`,
  };
}

/** Executes each attempt on compute of its own. Aborting `signal` ends the compute, and leaves runs resumable. */
export function remoteEngine(
  plane: RemoteExecutionControlPlane,
  launcher: RemoteComputeLauncher,
  { signal }: { signal?: AbortSignal } = {},
): ExecutionEngine & { idle(): Promise<void> } {
  const attempts = new Map<string, Promise<unknown>>();

  async function execute(runId: string, lease: Lease, settings: Settings, onBegun: () => void): Promise<Failure> {
    const { audience, keyring } = launcher;
    const executionId = crypto.randomUUID();
    const invocation = await invocationFor(runId, lease, settings);
    const compute = await launcher.launch({
      executionId,
      manifest: (await lease.services.definition()).manifest,
      arguments: ["run", "worker", "--stdio", "--relay", "--execution", executionId, "--audience", audience],
    });
    try {
      // Sealed only now, since compute can take longer to start than a seal lasts.
      const sealed = await sealInvocation(
        invocation,
        { executionId, runId, attempt: lease.attempt, audience },
        keyring,
      );
      return await unlessAborted(converse(compute, sealed, lease, onBegun), signal);
    } finally {
      await compute.cancel();
    }
  }

  async function begin(runId: string, settings: Settings): Promise<ExecutionHandle> {
    const lease = await plane.lease({ runId });
    if (!lease) return { runId };
    const begun = Promise.withResolvers<undefined>();
    const ended = execute(runId, lease, settings, () => begun.resolve(undefined))
      .catch(failureOf)
      .then((failure) => lease.end(failure).then(() => failure))
      .catch(failureOf)
      .finally(() => attempts.delete(runId));
    attempts.set(runId, ended);
    const failure = await Promise.race([begun.promise, ended]);
    if (failure) throw new RuntimeError(failure.code, failure.message);
    return { runId };
  }

  return {
    idle: async () => void (await Promise.all(attempts.values())),
    submit: async (request) => begin((await plane.record(request)).runId, request),
    resume: ({ runId, ...settings }) => begin(runId, settings),
    status: (handle) => plane.status(handle),
    events: (handle, options) => plane.events(handle, options),
    // The worker finds out within a second, as a local attempt does, and its compute is then ended.
    cancel: (handle) => plane.cancel(handle),
    async result(handle, options) {
      await unlessAborted(attempts.get(handle.runId), options?.signal);
      return plane.result(handle, options);
    },
  };
}
