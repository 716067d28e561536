import type { BunRequest } from "bun";
import type { Host } from "../governance/host.ts";
import { SESSION_PREFIX } from "../governance/tokens.ts";
import { RuntimeError, wrapError } from "../support/errors.ts";
import { VERSION } from "../support/version.ts";
import { failure, HEADERS, inputReader, success } from "./exchange.ts";
import { callerOf, isWildcard, knownNames, requireOwnOrigin, urlHostname } from "./guard.ts";
import { openApiDocument } from "./openapi.ts";
import page from "./page.built.ts";
import { Identity } from "./replies.ts";
import { type Route, route } from "./route.ts";
import { agentRoutes } from "./routes/agents.ts";
import { goalRoutes } from "./routes/goals.ts";
import { type RunOptions, runRoutes } from "./routes/runs.ts";

export interface ServeOptions extends RunOptions {
  /** By default 127.0.0.1, and a free port. */
  address?: string;
  port?: number;
  /** Further names that requests may use, such as a proxy's. */
  allowedHosts?: string[];
}

export interface Server {
  url: string;
  /** Acts as the operator's principal until the server stops. It is not stored. */
  token: string;
  stop(): Promise<void>;
}

type Handler = (request: BunRequest, host: Host) => Promise<Response>;

const identityRoute = route({
  id: "getIdentity",
  method: "GET",
  path: "/me",
  summary: "Whom the token stands for",
  reply: Identity,
  handle: async ({ host }) => ({ principal: host.principal.id, tenant: host.principal.tenantId, version: VERSION }),
});

/** Serves the API and the page for the operator's store. */
export function serve(operator: Host, options: ServeOptions): Server {
  const { address = "127.0.0.1", port = 0, allowedHosts = [] } = options;
  const { store } = operator;
  const token = SESSION_PREFIX + crypto.getRandomValues(new Uint8Array(32)).toHex();
  const names = knownNames(address, allowedHosts);
  const routes = [identityRoute, ...agentRoutes, ...goalRoutes(store), ...runRoutes(store, options)];

  /** The page's own files hold no data, and a browser cannot send a token for them. Everything else needs one. */
  const guarded =
    (handle: Handler) =>
    async (request: Request): Promise<Response> => {
      try {
        requireOwnOrigin(request, names);
        const file = /^(GET|HEAD)$/.test(request.method) ? page[new URL(request.url).pathname] : undefined;
        if (file) return new Response(file.content, { headers: { ...HEADERS, "content-type": file.type } });
        return await handle(request as BunRequest, await callerOf(request, operator, token));
      } catch (error) {
        return failure(error);
      }
    };

  function handlerOf(alternatives: Route[]): Handler {
    const byMethod = new Map(
      alternatives.map((route) => [route.method as string, { route, read: inputReader(route) }]),
    );
    return async (request, host) => {
      const { route, read } = byMethod.get(request.method) ?? {};
      if (!route || !read) throw new RuntimeError("method_not_allowed", `use ${[...byMethod.keys()].join(" or ")}`);
      const reauthenticate = (): Promise<Host> => callerOf(request, operator, token);
      const input = (await read(request)) as { query: Record<string, unknown>; body: unknown };
      server.timeout(request, 0);
      const result = await route.handle({ host, operator, params: request.params, request, reauthenticate, ...input });
      return result instanceof Response ? result : success(result);
    };
  }

  function listen(): Bun.Server<undefined> {
    const byPath = [...Map.groupBy(routes, ({ path }) => path)];
    try {
      return Bun.serve({
        hostname: address,
        port,
        development: false,
        routes: {
          ...Object.fromEntries(byPath.map(([path, alternatives]) => [path, guarded(handlerOf(alternatives))])),
          "/openapi.json": guarded(async () => Response.json(openApiDocument(routes), { headers: HEADERS })),
        },
        fetch: guarded(() => Promise.reject(new RuntimeError("not_found", "no such endpoint; see /openapi.json"))),
      });
    } catch (error) {
      throw wrapError(error, "cannot_listen", `cannot listen on ${urlHostname(address)}:${port}`);
    }
  }

  const server = listen();
  const name = isWildcard(address) ? "127.0.0.1" : urlHostname(address);
  return { url: `http://${name}:${server.port}`, token, stop: () => server.stop(true) };
}
