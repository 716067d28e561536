// Who, if anyone, observes the work in hand. Every command loads this file, so it loads nothing.
import type { AsyncLocalStorage } from "node:async_hooks";
import type { Context, Draft, Emitted, Emitter } from "./emitter.ts";
import type { Span, Traces } from "./traces.ts";

export interface Scope {
  emitter?: Emitter;
  context: Context;
  /** Emits in the scope's context, and never rejects. */
  emit(...drafts: Draft[]): Promise<Emitted>;
  traces?: Traces;
  /** The parent of spans that start here. */
  span?: Span;
  /** The Task that is under way. */
  task?: string;
}

let storage: AsyncLocalStorage<Scope> | undefined;

export function currentScope(): Scope | undefined {
  return storage?.getStore();
}

export function withScope<T>(scope: Scope, work: () => T): T {
  storage ??= new (process.getBuiltinModule("node:async_hooks").AsyncLocalStorage)<Scope>();
  return storage.run(scope, work);
}

/** Whether the standard OpenTelemetry variables ask for traces. */
export function tracesWanted(env: Record<string, string | undefined>): boolean {
  if (!env.OTEL_EXPORTER_OTLP_ENDPOINT && !env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) return false;
  return env.OTEL_SDK_DISABLED?.toLowerCase() !== "true" && (env.OTEL_TRACES_EXPORTER || "otlp").includes("otlp");
}
