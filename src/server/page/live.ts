// Data that keeps itself current. Polling sees every writer, on either database, and stops while the tab is hidden.
import { useEffect, useState } from "preact/hooks";
import type { RuntimeError } from "../../support/errors.ts";
import type { Query } from "../connection.ts";
import { api, token } from "./session.ts";

const POLL_MS = 1000;
const TIMEOUT_MS = 15_000;
const CHANGED = "agent-runtime-changed";

export interface Live<T> {
  /** The last answer, which stays while the server is away. */
  data?: T;
  error?: RuntimeError;
}

/** With a `version`, asks again only when that changes. */
export function useLive<T>(path: string, query: Query = {}, version?: string): Live<T> {
  const address = JSON.stringify([path, query, token()]);
  const [state, setState] = useState<Live<T> & { address?: string }>({});
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let latest = 0;
    async function poll(): Promise<void> {
      clearTimeout(timer);
      const mine = ++latest;
      const outcome: Live<T> = await api()
        .data<T>(path, { query, signal: AbortSignal.timeout(TIMEOUT_MS) })
        .then((data) => ({ data }))
        .catch((error) => ({ error }));
      if (mine !== latest) return;
      setState((last) => ({ address, data: last.address === address ? last.data : undefined, ...outcome }));
      if (!document.hidden && (version === undefined || outcome.error)) timer = setTimeout(poll, POLL_MS);
    }
    void poll();
    for (const name of [CHANGED, "visibilitychange"]) document.addEventListener(name, poll);
    return () => {
      latest++;
      clearTimeout(timer);
      for (const name of [CHANGED, "visibilitychange"]) document.removeEventListener(name, poll);
    };
  }, [address, version]);
  return state.address === address ? state : {};
}

/** After an action, so that its effect shows at once. */
export function refresh(): void {
  document.dispatchEvent(new Event(CHANGED));
}
