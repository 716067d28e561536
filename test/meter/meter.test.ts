import { describe, expect, test } from "bun:test";
import { existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { suspendAgent } from "../../src/governance/agent/manage.ts";
import { MOCK_KEY } from "../support/model-mock.ts";
import { sandbox, until } from "../support/sandbox.ts";
import { simulate } from "./simulation.ts";
import { metered, REQUESTS, send, upstreamsAt } from "./support.ts";

const USAGE = { input: 300, cacheRead: 200, output: 50 };
/** In micro-dollars: 100 fresh, 200 cached and 50 output tokens at each model's listed rates. */
const COST = { anthropic: 100 + 20 + 250, responses: 125 + 25 + 500, chat: 250 + 250 + 500, gemini: 30 + 6 + 125 };
const never = new Promise(() => {});
const events = (...lines) =>
  new Response(lines.map((event) => `data: ${JSON.stringify(event)}\r\n\r\n`).join(""), {
    headers: { "content-type": "text/event-stream" },
  });

describe.concurrent.each(Object.keys(REQUESTS))("on the %s wire, the meter", (wire) => {
  test.each([true, false])(
    "passes a reply on as it is and settles it with cache prices (stream: %p)",
    async (stream) => {
      await using it = await metered({ usd: "5", tokens: 1e6, calls: 0 }, () => ({ text: "héllo 🌍", usage: USAGE }));
      const through = await (await it.send(wire, { stream })).text();
      it.mock.requests.length = 0;
      expect(through.replaceAll("\n\n\n", "\n\n")).toBe(
        await (await send(upstreamsAt(it.mock), wire, { stream })).text(),
      );
      expect(await it.ledger()).toMatchObject({
        states: ["succeeded"],
        spent: { usd: COST[wire], tokens: 350, calls: 0 },
      });
      expect(it.meter.usage).toEqual({
        estimatedCost: COST[wire] / 1e6,
        inputTokens: 300,
        outputTokens: 50,
        totalTokens: 350,
      });
    },
  );

  test("swaps the child's token for the key, and keeps the key out of an error", async () => {
    await using it = await metered({ usd: "5" }, () => ({ status: 401, message: `bad key ${MOCK_KEY}` }));
    const response = await it.send(wire);
    expect(response.status).toBe(401);
    expect(JSON.stringify([it.env, await response.text()])).not.toContain(MOCK_KEY);
    expect(JSON.stringify(it.mock.requests[0].headers)).toContain(MOCK_KEY);
    expect(await it.ledger()).toMatchObject({ states: ["not_applied"], spent: { usd: 0 }, held: { usd: 0 } });
  });

  test("lowers the limit to what remains, then refuses for good in the provider's format", async () => {
    const cap = 8000 * { anthropic: 5, responses: 10, chat: 10, gemini: 2.5 }[wire];
    await using it = await metered({ usd: cap / 1e6 }, () => ({ text: "endless", usage: { input: 300, output: 1e6 } }));
    await (await it.send(wire, { stream: true, limit: 16_000 })).text();
    const refusal = await it.send(wire, { stream: true, limit: 16_000 });
    expect([refusal.status, refusal.headers.get("x-should-retry")]).toEqual([400, "false"]);
    expect((await refusal.json()).error.message).toContain('budget usd of agent "coder" cannot cover this');
    expect(it.mock.requests).toHaveLength(1);
    expect((await it.ledger()).spent.usd).toBeWithin(cap * 0.98, cap + 1);
    expect(it.meter.denial.pause).toBe("budget");
  });

  test("forwards the start of a stream before its end exists, and reads on when the child goes away", async () => {
    const rest = Promise.withResolvers();
    await using it = await metered({ usd: "5" }, () => ({
      pieces: ["first", "second"],
      usage: USAGE,
      pause: rest.promise,
    }));
    const child = new AbortController();
    const response = await it.send(wire, { stream: true, signal: child.signal });
    expect(Buffer.from((await response.body.getReader().read()).value).toString()).toContain("first");
    child.abort();
    setTimeout(rest.resolve, 30);
    expect(await it.ledger()).toMatchObject({ states: ["succeeded"], spent: { usd: COST[wire] } });
  });

  test.each([true, "reset"])("keeps the hold of a stream that is cut (%p)", async (cut) => {
    await using it = await metered({ usd: "5" }, () => ({ text: "half", cut }));
    const reading = it.send(wire, { stream: true }).then((response) => response.text());
    expect(
      await reading.then(
        () => true,
        () => "reset",
      ),
    ).toBe(cut);
    const { states, spent, held, unconfirmed, effects } = await it.ledger();
    expect([states, spent.usd, held.usd]).toEqual([["unconfirmed"], 0, 0]);
    expect(unconfirmed.usd).toBeWithin(effects[0].quote.usd * 0.9, effects[0].quote.usd + 1);
    expect(it.meter.usage).toMatchObject({ estimatedCost: 0, unconfirmedCost: unconfirmed.usd / 1e6 });
  });

  test("charges the worst case for a whole reply that reports no usage", async () => {
    await using it = await metered({ usd: "5" }, () => ({ text: "free?", usage: null }));
    await (await it.send(wire, { stream: true })).text();
    const { states, spent, effects } = await it.ledger();
    expect([states, spent.usd]).toEqual([["succeeded"], effects[0].quote.usd]);
  });
});

describe.concurrent("the meter", () => {
  test("never lets 64 concurrent requests pass a nearly spent budget", async () => {
    const greedy = (request, index) => ({
      text: "ok",
      delayMs: index % 7,
      usage: { input: JSON.stringify(request.body).length, output: index % 2 ? 1e6 : 20 },
    });
    await using it = await metered({ tokens: 6000 }, greedy);
    const wires = Object.keys(REQUESTS);
    const statuses = await Promise.all(
      Array.from({ length: 64 }, async (_, index) => {
        const response = await it.send(wires[index % 4], { stream: index % 3 > 0, limit: 400 });
        return response.text().then(() => response.status);
      }),
    );
    const billed = it.mock.requests.reduce((total, { usage }) => total + usage.input + usage.output, 0);
    expect(new Set(statuses)).toEqual(new Set([200, 400]));
    expect(billed).toBeWithin(5200, 6001);
    expect(await it.ledger()).toMatchObject({ status: "active", spent: { tokens: billed }, held: { tokens: 0 } });
  });

  test("bounds a long conversation by what the provider has counted of it, plus what is new", async () => {
    await using it = await metered({ tokens: 1e7 }, () => ({ text: "ok", usage: { input: 50_000 } }));
    const message = (text, more = {}) => ({ role: "user", content: [{ type: "text", text, ...more }] });
    const [long, cached] = ["word ".repeat(40_000), { cache_control: { type: "ephemeral" } }];
    const picture = { role: "user", content: [{ type: "image", source: { type: "base64", data: "AA" } }] };
    const bodies = [
      { messages: [message(long, cached)] },
      { messages: [message(long), message("x".repeat(3000), cached)] },
      { messages: [message(long), picture] },
      { messages: [message(long), message(long)] },
      { messages: [message(`${long}!`)] },
      { messages: [message(long)], model: "claude-sonnet-5" },
    ];
    for (const body of bodies) await (await it.send("anthropic", { body: { model: "claude-opus-5", ...body } })).text();
    const thousands = (await it.ledger()).effects.map(({ quote }) => Math.floor((quote.tokens - 1000) / 1000));
    expect(thousands).toEqual([200, 53, 58, 250, 200, 200]);
  });

  test("waits for a request in flight for as long as that lasts, and not at all for what is unconfirmed", async () => {
    await using it = await metered({ tokens: 6000 }, () => ({ text: "half", pause: never }), {
      patience: { abandonedMs: 1 },
    });
    const child = new AbortController();
    // A response that nobody reads is closed when it is collected.
    (await it.send("chat", { stream: true, signal: child.signal })).text().catch(() => {});
    const second = it.send("chat");
    expect(await Promise.race([second, Bun.sleep(100)])).toBeUndefined();
    child.abort();
    expect(await (await second).text()).toContain("spent 0, unconfirmed 6000, held 0");
  });

  test("gives up on a reply that outlasts the child", async () => {
    await using it = await metered({ usd: "5" }, () => never, { patience: { closingMs: 20 } });
    it.send("chat").catch(() => {});
    await until(() => it.mock.requests.length);
    expect((await it.ledger()).states).toEqual(["unconfirmed"]);
  });

  test("stops the next request on suspension, even a free one", async () => {
    await using it = await metered({ usd: "5" });
    const count = () =>
      fetch(`${it.env.ANTHROPIC_BASE_URL}/v1/messages/count_tokens`, {
        method: "POST",
        body: "{}",
        headers: { "x-api-key": it.env.ANTHROPIC_API_KEY },
      });
    expect([(await it.send("anthropic")).status, (await count()).status]).toEqual([200, 200]);
    await suspendAgent(it.host, "coder");
    expect([(await it.send("anthropic")).status, (await count()).status]).toEqual([400, 400]);
    expect([it.mock.requests.length, it.mock.others.length, it.meter.denial.pause]).toEqual([1, 1, "suspended"]);
  });

  test("serves only a request that has both its address and its token", async () => {
    await using it = await metered({ usd: "5" });
    const { origin } = new URL(it.env.OPENAI_BASE_URL);
    const statuses = [
      await send({ ...it.env, OPENAI_BASE_URL: `${origin}/v1` }, "chat"),
      await send({ ...it.env, OPENAI_BASE_URL: `${origin}/${crypto.randomUUID()}/openai/v1` }, "chat"),
      await send({ ...it.env, OPENAI_API_KEY: "guessed" }, "chat"),
      await send({ ...it.env, OPENAI_API_KEY: it.env.GEMINI_API_KEY }, "chat"),
    ].map(({ status }) => status);
    expect([statuses, it.mock.requests]).toEqual([[401, 401, 401, 401], []]);
  });

  test("passes a client's own login through, and adds no limit where the login takes none", async () => {
    await using it = await metered({ usd: "2" }, undefined, { env: {} });
    expect(Object.keys(it.env).filter((name) => name.endsWith("KEY"))).toEqual([]);
    await it.send("anthropic", { headers: { authorization: "Bearer own-login" } });
    const chatGpt = { authorization: "Bearer own", "chatgpt-account-id": "1" };
    await it.send("responses", { headers: chatGpt, body: { model: "gpt-6.3-astra" } });
    expect(it.mock.requests).toMatchObject([
      { headers: { authorization: "Bearer own-login" } },
      { maxOutputTokens: undefined },
    ]);
  });

  test("refuses what it cannot price or read", async () => {
    await using it = await metered({ usd: "500" });
    const post = (path, body) =>
      fetch(it.env.OPENAI_BASE_URL + path, {
        method: "POST",
        body,
        headers: { authorization: `Bearer ${it.env.OPENAI_API_KEY}` },
      });
    const refusals = [
      [await post("/images/generations", "{}"), "cannot price POST /v1/images/generations"],
      [await post("/chat/completions", "{"), "cannot be read"],
      [await post("/chat/completions", "null"), "cannot be read"],
      [await it.send("chat", { body: { model: 7 } }), "names no model"],
      [await it.send("chat", { body: { model: "home-made" } }), "prices.yaml"],
      [await it.send("anthropic", { body: { speed: "fast" } }), "the fast tier of claude-haiku-4-5"],
    ];
    for (const [response, said] of refusals) {
      expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringContaining(said)]);
    }
    expect([it.mock.requests, it.mock.others, (await it.ledger()).effects]).toEqual([[], [], []]);
  });

  test("does not pass a redirect on", async () => {
    await using it = await metered({ usd: "5" }, () => Response.redirect("/elsewhere", 307));
    const response = await it.send("chat");
    expect([response.status, response.headers.get("location"), it.mock.others]).toEqual([307, null, []]);
  });

  test("keeps the settings that opencode was given, but for its providers' addresses", async () => {
    await using it = await metered({ usd: "5" });
    const own = { model: "openai/gpt-5", provider: { openai: { options: { baseURL: "elsewhere", timeout: 9 } } } };
    const { env } = it.meter.route({
      command: ["opencode"],
      env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(own) },
      cwd: "/",
    });
    own.provider.openai.options.baseURL = it.env.OPENAI_BASE_URL.replace("/v1", "");
    expect(JSON.parse(env.OPENCODE_CONFIG_CONTENT)).toMatchObject(own);
  });

  test("keeps Claude Code's settings, and its own address, out of the arguments", async () => {
    await using it = await metered({ usd: "5" });
    const { dir } = sandbox({ "own.json": { env: { DEPLOY_TOKEN: "hush" } } });
    const { command } = it.meter.route({ command: ["claude", "--settings", "own.json"], env: {}, cwd: dir });
    expect(command).toEqual(["claude", "--settings", expect.stringMatching(/^\/.*\.json$/)]);
    const { env } = await Bun.file(command[2]).json();
    expect(env).toMatchObject({ DEPLOY_TOKEN: "hush", ANTHROPIC_BASE_URL: it.env.ANTHROPIC_BASE_URL });
    expect(statSync(dirname(command[2])).mode & 0o077).toBe(0);
    await it.meter.close();
    expect(existsSync(command[2])).toBe(false);
  });

  test("says so when the upstream is not there, at no cost", async () => {
    await using it = await metered({ usd: "5" });
    it.mock.stop();
    expect((await it.send("chat")).status).toBe(502);
    expect((await it.ledger()).states).toEqual(["not_applied"]);
  });

  test("settles an error inside a stream, unless the model had begun", async () => {
    const start = { type: "message_start", message: { usage: { input_tokens: 170, output_tokens: 1 } } };
    const overloaded = { type: "error", error: { type: "overloaded_error" } };
    const words = { type: "content_block_delta", delta: { type: "text_delta", text: "So" } };
    const replies = [events(overloaded), events(start, overloaded), events(start, words, overloaded)];
    await using it = await metered({ tokens: 1e6 }, (_, index) => replies[index]);
    for (const _ of replies) await (await it.send("anthropic", { stream: true })).text();
    const { states, effects } = await it.ledger();
    expect(states).toEqual(["not_applied", "succeeded", "unconfirmed"]);
    expect(effects[1].charges.tokens).toBe(171);
    expect(effects[2].charges.tokens).toBe(170 + 1000);
  });

  test("charges the tier that was used, and an hour's cache", async () => {
    const extra = { cache_creation: { ephemeral_1h_input_tokens: 100 } };
    const priority = Response.json({
      status: "completed",
      service_tier: "priority",
      usage: { input_tokens: 100, output_tokens: 10 },
    });
    await using it = await metered({ usd: "5" }, ({ wire }) =>
      wire === "anthropic" ? { usage: { input: 100, cacheWrite: 100, output: 0, extra } } : priority,
    );
    await (await it.send("anthropic", { stream: true })).text();
    await (await it.send("responses")).text();
    expect((await it.ledger()).effects.map(({ charges }) => charges.usd)).toEqual([200, 250 + 200]);
  });
});

test("with cuts, kills and races, the provider's bill passes no cap", () => simulate(300));
