// A drive and its turns as spans. Every drive of one goal is in the same trace.
import { currentScope } from "../../events/scope.ts";
import { traced, usageAttributes } from "../../events/traces.ts";
import type { Store } from "../../store/store.ts";
import { goalByKey } from "../records.ts";
import { lastTurn } from "./turns.ts";

export async function observeDrive<Stop extends { status: string; reason: string | null }>(
  store: Store,
  { id, key }: { id: string; key: string },
  drive: () => Promise<Stop>,
): Promise<Stop> {
  const scope = currentScope();
  if (!scope) return drive();
  const attributes = {
    "agent_runtime.goal.id": id,
    "agent_runtime.goal.key": key,
    "gen_ai.operation.name": "invoke_workflow",
    "gen_ai.workflow.name": id,
  };
  const stop = await traced(
    scope,
    { name: "agent_runtime.goal", attributes, traceKey: `goal ${key}` },
    drive,
    (end) => ({
      attributes: { "agent_runtime.status": end.status, "agent_runtime.pause.reason": end.reason ?? undefined },
    }),
  );
  if (stop.reason === null || stop.reason === "interrupted") return stop;
  const row = await goalByKey(store, key).catch(() => undefined);
  if (row) await (await import("../events.ts")).reportBlocked(scope, row, stop.reason);
  return stop;
}

export function observeTurn<T>(store: Store, key: string, turn: number, take: () => Promise<T>): Promise<T> {
  const scope = currentScope();
  if (!scope?.traces) return take();
  const attributes = {
    "agent_runtime.turn": turn,
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.conversation.id": key,
  };
  return traced(scope, { name: "agent_runtime.turn", attributes }, take, async () => {
    const taken = await lastTurn(store, key).catch(() => undefined);
    return { attributes: { "agent_runtime.goal.phase": taken?.phase, ...usageAttributes(taken?.usage) } };
  });
}
