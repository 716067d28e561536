import { missionAt } from "../goal/mission.ts";
import type { Host as Caller } from "../governance/host.ts";
import type { Host } from "../run/adapters.ts";
import { type ExecutionEngine, localEngine } from "../run/engine.ts";
import { sqlRunStore } from "../run/store/sql-run-store.ts";
import { isUrl } from "../store/open.ts";
import type { Store } from "../store/store.ts";

export interface Engines {
  engineFor(caller: Caller): ExecutionEngine | Promise<ExecutionEngine>;
  /** Resolves once the runs that were executing have been left resumable. */
  stop(): Promise<void>;
}

/** A run's agent answers to the principal who submitted or resumed it. */
function governanceOf(caller: Caller): Host["governance"] {
  return async ({ settings: { journal } }) => ({
    host: caller,
    findMission: journal === undefined ? undefined : () => missionAt(caller.store, journal),
  });
}

/** On PostgreSQL, submitted runs are checked against the adapters and queued for workers. Otherwise they execute here. */
export function enginesOn(store: Store, adapters: Omit<Host, "runs">): Engines {
  if (!isUrl(store.location)) return localEngines(store, adapters);
  return {
    async engineFor(caller) {
      const { queueEngine } = await import("../run/workers/queue-engine.ts");
      return queueEngine(store, { governance: governanceOf(caller), checkAgainst: adapters });
    },
    async stop() {},
  };
}

function localEngines(store: Store, adapters: Omit<Host, "runs">): Engines {
  const runs = sqlRunStore(store);
  const stopping = new AbortController();
  const byPrincipal = new Map<string, ReturnType<typeof localEngine>>();
  return {
    engineFor: (caller) =>
      byPrincipal.getOrInsertComputed(`${caller.principal.tenantId} ${caller.principal.id}`, () =>
        localEngine({ ...adapters, runs, governance: governanceOf(caller) }, { signal: stopping.signal }),
      ),
    async stop() {
      stopping.abort(new DOMException("the server is stopping", "AbortError"));
      await Promise.all(byPrincipal.values().map((engine) => engine.idle()));
    },
  };
}
