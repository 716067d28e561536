// The library. docs/library.md describes it.
export { type Context as EventContext, type Delivery, type Draft as EventDraft, Emitter } from "./events/emitter.ts";
export { readEvents } from "./events/event-lines.ts";
export { JsonlSink } from "./events/jsonl-sink.ts";
export { type Observed, observe, tracesFromEnvironment } from "./events/observe.ts";
export type { AnyEvent, LifecycleEvent } from "./events/schema.ts";
export { MemorySink, type Sink, SinkError } from "./events/sink.ts";
export type { Traces } from "./events/traces.ts";
export type { DriveResult } from "./goal/drive/drive.ts";
export type { Journal } from "./goal/journal/schema.ts";
export { Denial } from "./governance/denial.ts";
export type { Receipt } from "./governance/ledger/effect.ts";
export type { Agent, AgentSetup, Guarded, GuardedEffect } from "./library/agent.ts";
export type { Goal, GoalDrive } from "./library/goal.ts";
export { parseAgentManifest, parseAgentRunManifest } from "./library/manifests.ts";
export { openRuntime, type RunOptions, type Runtime, type RuntimeOptions } from "./library/runtime.ts";
export type { TaskOptions } from "./library/task.ts";
export { adoptOrphans } from "./process/orphans.ts";
export type {
  AgentManifestSource,
  ApprovalAdapter,
  ArtifactStore,
  ConditionEvaluator,
  ConnectionCredentialProvider,
  EventSink,
  Outcome,
  SandboxAdapter,
  SandboxReply,
  SandboxRequest,
  SubRunAdapter,
  Tool,
  ToolAdapter,
} from "./run/adapters.ts";
export { ExecutionClient } from "./run/client.ts";
export type { Configuration } from "./run/config/schema.ts";
export type { ExecutionEngine, ExecutionHandle } from "./run/engine.ts";
export type { RunEvent } from "./run/events.ts";
export { EffectError } from "./run/execute/effect.ts";
export type { Adapters } from "./run/host.ts";
export type { AgentManifest, AgentRunManifest } from "./run/manifest/schema.ts";
export {
  AgentManifest as agentManifestSchema,
  AgentRunManifest as agentRunManifestSchema,
} from "./run/manifest/schema.ts";
export type { ModelAdapter, ModelReply, ModelRequest } from "./run/models/adapter.ts";
export { ModelError } from "./run/models/error.ts";
export type { ArtifactReference, ToolCall } from "./run/models/schema.ts";
export type { RunRequest, RunResult } from "./run/runs.ts";
export { sandboxAdapter } from "./run/sandbox/adapter.ts";
export type { SandboxProvider } from "./run/sandbox/provider.ts";
export type { RunRecord as ExecutionStatus, RunRecord, RunStore } from "./run/store/run-store.ts";
export { HttpEngine } from "./server/http-engine.ts";
export { RuntimeError } from "./support/errors.ts";
export type { TaskManifest } from "./task/schema.ts";
export type TaskResult = import("./task/run.ts").TaskResult<string>;
export { childProcessLauncher } from "./run/remote/child-launcher.ts";
export { type RemoteExecutionControlPlane, storeControlPlane } from "./run/remote/control-plane.ts";
export type { RemoteComputeLauncher } from "./run/remote/launcher.ts";
export { modalLauncher } from "./run/remote/modal-launcher.ts";
export { remoteEngine } from "./run/remote/remote-engine.ts";
export { keyringFrom } from "./run/remote/seal.ts";
