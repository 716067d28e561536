// A loopback gateway for one child's model traffic.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { traced } from "../events/scope.ts";
import { modelAttributes, usageAttributes } from "../events/traces.ts";
import { Denial } from "../governance/denial.ts";
import { type Binding, capsModels, passCheckpoint } from "../governance/gateway/binding.ts";
import type { Amounts } from "../governance/limits/caps.ts";
import { checkAllowlists, EFFECTS } from "../governance/limits/rules.ts";
import { messageOf, RuntimeError } from "../support/errors.ts";
import { release } from "../support/garbage.ts";
import { digest } from "../support/json.ts";
import { unlessAborted } from "../support/stop.ts";
import { formatDuration } from "../support/time.ts";
import type { Usage } from "../support/usage.ts";
import { addUsage, formatUsage, microUsdOf, mostTokensOf, NO_USAGE, tokensOf } from "../support/usage.ts";
import { exchange } from "./exchange.ts";
import { Inputs } from "./input.ts";
import { newPayer, type Payer, Unbounded } from "./payment.ts";
import { loadPriceList, type ModelFacts, modelFacts } from "./pricing/catalog.ts";
import type { ConfiguredPrice } from "./pricing/schema.ts";
import { type ClientCommand, routeClient } from "./routes.ts";
import { endToEnd, Upstream } from "./upstream.ts";
import { VENDORS, type VendorId } from "./vendors.ts";

const MAX_REQUEST_BYTES = 128 * 2 ** 20;
const MAX_MODEL_LENGTH = 128;

const PATIENCE = {
  /** For a reply that the child has stopped reading. */
  abandonedMs: 300_000,
  /** For all replies once the child has ended. */
  closingMs: 20_000,
  /** For their next bytes, if the child was stopped: somebody is then waiting. */
  silentMs: 2000,
  /** Before saying why it is taking so long. */
  quietMs: 300,
};

/** What each host was last told, which need not be said at every turn. */
const noted = new WeakMap<object, string>();

/** What the caller's environment says about addresses, keys and prices. */
interface MeterSettings {
  upstreams: Map<string, Upstream>;
  prices: Map<string, ConfiguredPrice>;
}

export function hasModelKey(env: Record<string, string>): boolean {
  return Object.values(VENDORS).some(({ keyVariables }) => keyVariables.some((name) => env[name]));
}

/** Throws if the host's addresses or prices are unusable. */
export async function openMeter(binding: Binding, options: MeterOptions = {}): Promise<Meter> {
  const { env } = binding.host;
  const upstreams = new Map(Object.entries(VENDORS).map(([id, vendor]) => [id, new Upstream(vendor, env)]));
  return new Meter(binding, { upstreams, prices: await loadPriceList(env) }, options);
}

interface MeterOptions extends Pick<Payer, "precondition"> {
  patience?: Partial<typeof PATIENCE>;
  /** Told the total after each request. */
  onUsage?(total: Usage): void;
}

class Meter implements AsyncDisposable {
  /** What the requests so far cost, and what stays held for any whose cost is unknown. */
  usage = NO_USAGE;
  /** The gateway's last refusal of a request, unless the child has found a way to do without that. */
  denial: Denial | undefined;
  readonly #secret = crypto.randomUUID();
  readonly #secretDigest = digest(this.#secret);
  readonly #patience: typeof PATIENCE;
  readonly #inFlight = new Map<Promise<unknown>, AbortController>();
  readonly #inputs = new Inputs();
  readonly #payer: Payer;
  #resendsIfBroken = false;
  #folder: string | undefined;
  readonly #closing = new AbortController();
  #silence: Timer | undefined;
  readonly #server: Bun.Server<undefined>;

  constructor(
    private readonly binding: Binding,
    private readonly settings: MeterSettings,
    private readonly options: MeterOptions,
  ) {
    this.#patience = { ...PATIENCE, ...options.patience };
    this.#payer = newPayer(binding, { calls: 0, precondition: options.precondition });
    this.#server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      idleTimeout: 0,
      development: false,
      maxRequestBodySize: MAX_REQUEST_BYTES,
      fetch: (request) => this.#serve(request),
    });
  }

  get origin(): string {
    return this.#server.url.origin;
  }

  /** Only the child is told the secret in it, so the address is what admits a client's own login. */
  #urlOf(vendor: VendorId): string {
    return `${this.origin}/${this.#secret}/${vendor}${vendor === "openai" ? "/v1" : ""}`;
  }

  #privateFile(name: string, text: string): string {
    this.#folder ??= mkdtempSync(resolve(tmpdir(), "agent-runtime-"));
    const path = join(this.#folder, name);
    writeFileSync(path, text);
    return path;
  }

  /** A child with its model traffic sent here, and a token wherever a key was or, unless it is `sparing`, would be. */
  route({ command, env, cwd }: ClientCommand, { sparing = false } = {}): Omit<ClientCommand, "cwd"> {
    const routed = { ...env };
    for (const [id, upstream] of this.settings.upstreams) {
      for (const [name, value] of Object.entries(routed)) routed[name] = upstream.disguise(value);
      const keys = upstream.keys.filter(({ variable }) => !sparing || variable in env);
      if (sparing && keys.length === 0) continue;
      for (const { variable, token } of keys) routed[variable] = token;
      routed[upstream.vendor.urlVariable] = this.#urlOf(id as VendorId);
    }
    if (Object.keys(env).some((name) => /^(http|all)s?_proxy$/i.test(name))) {
      routed.NO_PROXY = routed.no_proxy = [env.NO_PROXY ?? env.no_proxy ?? [], "127.0.0.1"].flat().join(",");
    }
    const client = routeClient(
      { command, env: routed, cwd },
      { urlOf: (vendor) => this.#urlOf(vendor), privateFile: (name, text) => this.#privateFile(name, text) },
    );
    this.#resendsIfBroken = client.resendsIfBroken;
    this.#payer.takesCutReplies = client.takesCutReplies;
    const { host } = this.binding;
    if (client.note && capsModels(this.binding) && noted.get(host) !== client.note) {
      noted.set(host, client.note);
      host.note?.(client.note);
    }
    return { command: client.command, env: client.env };
  }

  /** Takes no more requests, and resolves once the ledger has the outcome of each that it took. */
  async close({ stopped = false } = {}): Promise<void> {
    this.#closing.abort();
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
    const { closingMs, silentMs, quietMs } = this.#patience;
    const { note, hurry } = this.binding.host;
    const before = this.usage.unconfirmedTokens;
    const wayOut = hurry ? ". A second Ctrl-C leaves at once" : "";
    const why = `waiting up to ${formatDuration(closingMs)} for a reply in flight, to learn its cost${wayOut}`;
    const cutAll = (): void => this.#inFlight.forEach((cut) => void cut.abort(new Error("its sender ended first")));
    this.#silence = stopped ? setTimeout(cutAll, silentMs) : undefined;
    const timers = [this.#silence, setTimeout(() => note?.(why), quietMs), setTimeout(cutAll, closingMs)];
    const settled = (): Promise<unknown> => Promise.all(this.#inFlight.keys());
    await unlessAborted(settled(), hurry).catch(() => cutAll());
    await settled();
    timers.forEach(clearTimeout);
    if (this.usage.unconfirmedTokens !== before)
      note?.(`the reply did not end, so the most that it can cost stays held: ${formatUsage(this.usage)}`);
    await this.#server.stop(true);
  }

  /** What a client says that it used beyond what passed here. It is never free, even where its price is unknown. */
  unseenCost(reported: Usage = {}): Amounts | undefined {
    const tokens = tokensOf(reported) - mostTokensOf(this.usage);
    if (tokens <= 0) return undefined;
    const usd = microUsdOf(reported) ?? 0;
    const share = Math.ceil((usd * tokens) / tokensOf(reported));
    return { tokens, usd: Math.max(1, usd - (microUsdOf(this.usage) ?? 0), share) };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #serve(request: Request): Promise<Response> | Response {
    const { pathname, search } = new URL(request.url);
    const [, secret = "", id = "", ...rest] = pathname.split("/");
    const upstream = this.settings.upstreams.get(id);
    // Comparing digests takes no longer for a near miss.
    if (!upstream || digest(secret) !== this.#secretDigest) return new Response("not your meter\n", { status: 401 });

    const cut = new AbortController();
    const { promise: response, resolve: respond } = Promise.withResolvers<Response>();
    let timer: Timer | undefined;
    const abandon = (): void => {
      timer = setTimeout(() => cut.abort(new Error("its sender went away")), this.#patience.abandonedMs);
    };
    request.signal.addEventListener("abort", abandon);
    const work = this.#forward({ request, id, upstream, path: `/${rest.join("/")}`, search, cut: cut.signal }, respond)
      .catch((error) => respond(this.#refusal(upstream, error)))
      .finally(() => {
        request.signal.removeEventListener("abort", abandon);
        clearTimeout(timer);
        this.#inFlight.delete(work);
      });
    this.#inFlight.set(work, cut);
    return response;
  }

  /** Responds as soon as the upstream does, and resolves once the request is settled. */
  async #forward(
    { request, id, upstream, path, search, cut }: Incoming,
    respond: (response: Response) => void,
  ): Promise<void> {
    const { method } = request;
    const wire = method === "POST" && upstream.vendor.paid.find(([pattern]) => pattern.test(path))?.[1];
    if (!wire && !upstream.vendor.free.test(`${method} ${path}`)) {
      throw new RuntimeError("invalid_request", `the meter cannot price ${method} ${path}, so it was not sent`);
    }
    const target = upstream.address(path, search, request.headers);
    if (!target)
      throw new RuntimeError("unauthorized", `send the token in ${upstream.keys[0]?.variable} as the API key`);
    const body = method === "POST" ? Buffer.from(await request.arrayBuffer()) : undefined;
    const withdrawn = AbortSignal.any([request.signal, this.#closing.signal]);
    if (!wire) {
      await admitFree(this.binding, target.url);
      const response = await fetch(target.url, {
        method,
        headers: target.headers,
        body,
        redirect: "manual",
        signal: withdrawn,
      });
      return respond(await passBack(new Response(response.body, response), upstream));
    }
    let model: string | undefined;
    let usage: Usage | undefined;
    const factsOf = (named: string): ModelFacts => {
      model = named;
      return modelFacts({ model, vendor: id, url: target.url.href }, this.settings.prices.get(model));
    };
    const onUsage = (used: Usage): void => {
      usage = used;
      this.usage = addUsage(this.usage, used);
      this.options.onUsage?.(this.usage);
    };
    const resendsIfBroken = this.#resendsIfBroken;
    const outgoing = {
      ...target,
      wire,
      body: body ?? Buffer.of(),
      factsOf,
      onUsage,
      onBytes: () => this.#silence?.refresh(),
      resendsIfBroken,
      withdrawn,
      signal: cut,
    };
    const send = async (): Promise<number> => {
      const { response, settled } = await exchange(this.#payer, outgoing, this.#inputs);
      if (this.denial instanceof Unbounded) this.denial = undefined;
      respond(await passBack(response, upstream));
      await settled;
      return response.status;
    };
    using _freed = { [Symbol.dispose]: () => body && release(body) };
    await traced({ name: "agent_runtime.model", attributes: modelAttributes(id) }, send, (status) => ({
      attributes: { ...modelAttributes(id, model?.slice(0, MAX_MODEL_LENGTH)), ...usageAttributes(usage) },
      error: status >= 300 ? String(status) : undefined,
    }));
  }

  /** Every client takes 400 as final; some send again after 402 or 403. */
  #refusal(upstream: Upstream, error: unknown): Response {
    if (error instanceof Unbounded) this.denial ??= error;
    else if (error instanceof Denial) this.denial = error;
    const status = !(error instanceof RuntimeError) ? 502 : error.code === "unauthorized" ? 401 : 400;
    const message = upstream.disguise(
      `agent-runtime: ${status === 502 ? "the provider did not answer: " : ""}${messageOf(error)}`,
    );
    return Response.json(upstream.vendor.errorBody(message, status), {
      status,
      headers: { "x-should-retry": `${status === 502}` },
    });
  }
}

interface Incoming {
  request: Request;
  id: string;
  upstream: Upstream;
  path: string;
  search: string;
  cut: AbortSignal;
}

/** What costs nothing leaves no receipt, but it can carry a prompt, so suspension and the allowlists still apply. */
async function admitFree(binding: Binding, url: URL): Promise<void> {
  checkAllowlists(binding.limits, { ...EFFECTS.model, destination: url.host });
  await passCheckpoint(binding, "pre_action");
}

async function passBack(response: Response, upstream: Upstream): Promise<Response> {
  // A client would follow a redirect past the meter, and an error can quote the key.
  const passed = response.ok ? response : new Response(upstream.disguise(await response.text()), response);
  endToEnd(passed.headers).delete("location");
  return passed;
}
