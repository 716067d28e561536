import { describe, expect, test } from "bun:test";
import { textOf } from "../../src/run/models/adapter.ts";
import { callModel } from "../../src/run/models/call.ts";
import { configuredModels } from "../../src/run/models/configured.ts";
import { governedModels } from "../../src/run/models/governed.ts";
import { activeAgent, failure } from "../governance/support.ts";
import { ledgerOf } from "../meter/support.ts";
import { MOCK_MODELS, modelMock } from "../support/model-mock.ts";

const messages = [{ role: "user", content: [{ type: "text", text: "hi" }] }];
const PRICED = Object.keys(MOCK_MODELS).filter((provider) => provider !== "local");

async function governed(adapter, budgets, more?) {
  const { host, binding } = await activeAgent(budgets, more);
  const models = governedModels(adapter.config ? configuredModels(adapter.config, adapter.env) : adapter, { binding });
  const ask = (provider, { options, model = MOCK_MODELS[provider], ...request } = {}) =>
    callModel(models, { model: { provider, model, options }, messages, ...request }, { retry: { initialDelayMs: 1 } });
  return { models, ask, ledger: () => ledgerOf(host) };
}

describe.concurrent.each(PRICED)("under an agent, the %s driver", (provider) => {
  test("settles at the usage and cost that the reply reports", async () => {
    using mock = modelMock(() => ({ text: "ok", usage: { input: 100, cacheRead: 40, output: 30 } }));
    const { ask, ledger } = await governed(mock, { usd: "5", tokens: 1e6, calls: 5 });
    const { usage } = await ask(provider);
    expect(await ledger()).toMatchObject({
      effects: [{ state: "succeeded", tool: "model", destination: new URL(mock.url).host }],
      spent: { calls: 1, tokens: 130, usd: Math.round(usage.estimatedCost * 1e6) },
      held: { tokens: 0, usd: 0 },
    });
  });

  // Grok's limit does not bound its reasoning, so this budget admits no call to it.
  test.if(provider !== "xai")(
    "lowers the limit to what remains, and pauses rather than pass on a reply that this cut short",
    async () => {
      using mock = modelMock(() => ({ text: "endless", usage: { input: 100, output: 1e6 } }));
      const { ask, ledger } = await governed(mock, { tokens: 3000 });
      expect(await failure(ask(provider))).toMatchObject({
        pause: "budget",
        message: expect.stringContaining("cut short"),
      });
      expect(await failure(ask(provider))).toMatchObject({
        pause: "budget",
        message: expect.stringContaining("cap 3000"),
      });
      expect(mock.requests).toHaveLength(1);
      expect((await ledger()).spent.tokens).toBeWithin(1000, 3001);
    },
  );

  test.each([true, "reset"])("pays nothing for a rejection, and keeps the hold of a cut stream (%p)", async (cut) => {
    using mock = modelMock((_, index) => [{ status: 429 }, { text: "half", cut }, "whole"][index]);
    const { ask, ledger } = await governed(mock, { tokens: 1e6 });
    expect(textOf(await ask(provider))).toBe("whole");
    const { states, spent, held, effects } = await ledger();
    expect(states).toEqual(["not_applied", "indeterminate", "succeeded"]);
    expect([spent.tokens, held.tokens]).toEqual([15, effects[1].quote.tokens]);
  });
});

describe.concurrent("a governed call", () => {
  test("to a model with no price is denied under a usd budget, and counted under a tokens budget", async () => {
    using mock = modelMock();
    const dollars = await governed(mock, { usd: "5" });
    expect(await failure(dollars.ask("local"))).toMatchObject({ code: "price_unknown" });
    expect((await failure(dollars.models.requirePrices([{ ref: "default" }]))).message).toContain("mock-model");
    expect(mock.requests).toEqual([]);
    const tokens = await governed(mock, { tokens: 50_000 });
    await tokens.models.requirePrices([{ ref: "default" }]);
    await tokens.ask("local");
    expect((await tokens.ledger()).spent).toEqual({ tokens: 15 });
  });

  test("uses a configured price", async () => {
    using mock = modelMock();
    mock.config.models.default.price = { input: 100, output: 200 };
    const { ask, ledger } = await governed(mock, { usd: "5" });
    await ask("local");
    expect((await ledger()).spent.usd).toBe(10 * 100 + 5 * 200);
  });

  test("is held to the budget even where options raise the limit or multiply the replies", async () => {
    using mock = modelMock();
    const { ask } = await governed(mock, { tokens: 5000 });
    await ask("local", { maxOutputTokens: 10, options: { local: { max_tokens: 99_999, n: 4 } } });
    await ask("anthropic", {
      maxOutputTokens: 10,
      options: { anthropic: { thinking: { type: "enabled", budgetTokens: 9000 } } },
    });
    const [multiplied, thinking] = mock.requests.map(({ body }) => body);
    expect(multiplied.max_tokens * 4).toBeWithin(4000, 5000);
    expect(thinking.max_tokens).toBeWithin(thinking.thinking.budget_tokens + 1, 5000);
  });

  test("is sent unchanged when no budget counts tokens or dollars", async () => {
    using mock = modelMock();
    const { ask } = await governed(mock, { calls: 1 });
    await ask("local");
    expect(mock.requests[0].maxOutputTokens).toBeUndefined();
    expect(await failure(ask("local"))).toMatchObject({ pause: "budget" });
  });

  test("is denied a destination that is not allowed", async () => {
    using mock = modelMock();
    const { ask } = await governed(mock, {}, { rules: [{ kind: "destinations", allowed: ["local"] }] });
    expect(await failure(ask("local"))).toMatchObject({ code: "destination_limit" });
    expect(mock.requests).toEqual([]);
  });

  test("costs nothing when the server is not there", async () => {
    const mock = modelMock();
    mock.stop();
    const { ask, ledger } = await governed(mock, { tokens: 1e6 });
    await failure(ask("local"));
    expect((await ledger()).states).toEqual(Array(3).fill("not_applied"));
  });

  test("that is interrupted has recorded its hold by the time it rejects", async () => {
    using mock = modelMock(() => ({ text: "slow", pause: new Promise(() => {}) }));
    const { ask, ledger } = await governed(mock, { tokens: 1e6 });
    const stop = new AbortController();
    expect(await failure(ask("local", { signal: stop.signal, onDelta: () => stop.abort("enough") }))).toBe("enough");
    expect((await ledger()).states).toEqual(["indeterminate"]);
  });

  test("waits for others in flight instead of failing", async () => {
    using mock = modelMock(() => ({ text: "ok", delayMs: 10 }));
    const { ask, ledger } = await governed(mock, { tokens: 2000 });
    await Promise.all(Array.from({ length: 8 }, () => ask("local")));
    expect((await ledger()).spent.tokens).toBe(8 * 15);
  });

  test("to a host's adapter is given its limit and charged what it reports, or its worst case", async () => {
    const limits = [];
    const generate = async ({ maxOutputTokens }) => ({
      content: [],
      finishReason: "stop",
      usage: limits.push(maxOutputTokens) === 1 ? { inputTokens: 100, outputTokens: 20 } : undefined,
    });
    const { ask, ledger } = await governed({ generate }, { usd: "0.01" });
    await ask("anthropic");
    expect((await ledger()).spent.usd).toBe(200);
    await ask("anthropic");
    expect(limits[0]).toBeWithin(1800, 2000);
    expect((await ledger()).spent.usd).toBeWithin(9995, 10_001);
  });
});
