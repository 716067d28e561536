import { describe, expect, test } from "bun:test";
import { textOf } from "../../src/run/models/adapter.ts";
import { callModel } from "../../src/run/models/call.ts";
import { configuredModels } from "../../src/run/models/configured.ts";
import { MOCK_KEY, MOCK_MODELS, modelMock } from "../support/model-mock.ts";

const user = (text) => ({ role: "user", content: [{ type: "text", text }] });
const ONCE = { retry: { maxAttempts: 1 } };
const QUICKLY = { retry: { initialDelayMs: 1 } };
const WEATHER = { name: "weather", inputSchema: { type: "object", properties: { city: { type: "string" } } } };

function ask(mock, provider, request = {}, policy = ONCE) {
  const model = { provider, model: MOCK_MODELS[provider], options: request.options };
  return callModel(configuredModels(mock.config, mock.env), { model, messages: [user("hi")], ...request }, policy);
}

describe.concurrent.each(Object.keys(MOCK_MODELS))("the %s driver", (provider) => {
  test("streams text and reasoning, and reports usage", async () => {
    using mock = modelMock(() => ({
      pieces: ["Hé", "llo ", "🌍"],
      reasoning: "Hm.",
      usage: { input: 120, output: 7 },
    }));
    const deltas = [];
    const reply = await ask(mock, provider, { maxOutputTokens: 50, onDelta: (delta) => deltas.push(delta) });
    expect(deltas).toEqual([
      { type: "reasoning", delta: "Hm." },
      ...["Hé", "llo ", "🌍"].map((delta) => ({ type: "text", delta })),
    ]);
    expect(textOf(reply)).toBe("Héllo 🌍");
    expect(reply).toMatchObject({
      finishReason: "stop",
      usage: { inputTokens: 120, outputTokens: 7, totalTokens: 127 },
    });
    expect(reply.usage.estimatedCost > 0).toBe(provider !== "local");
    expect(mock.requests).toMatchObject([
      { prompt: "hi", model: MOCK_MODELS[provider], maxOutputTokens: 50, stream: true },
    ]);
    expect(JSON.stringify(mock.requests[0].headers)).toContain(MOCK_KEY);
  });

  test("carries a tool call and its result through a checkpoint into the next round", async () => {
    using mock = modelMock((_, round) =>
      round ? "Warm." : { toolCalls: [{ name: "weather", input: { city: "Oslo" } }] },
    );
    const first = JSON.parse(JSON.stringify(await ask(mock, provider, { tools: [WEATHER] })));
    expect(first).toMatchObject({
      finishReason: "tool-calls",
      content: [{ call: { name: "weather", input: { city: "Oslo" } } }],
    });
    const result = { callId: first.content[0].call.id, name: "weather", output: { sky: "cloudless" } };
    const messages = [
      user("hi"),
      { role: "assistant", content: first.content },
      { role: "tool", content: [{ type: "tool-result", result }] },
    ];
    expect(textOf(await ask(mock, provider, { tools: [WEATHER], messages }))).toBe("Warm.");
    expect(JSON.stringify(mock.requests[1].body)).toMatch(/Oslo.*cloudless/);
  });

  test("sends the output schema", async () => {
    using mock = modelMock(() => '{"tally":1}');
    await ask(mock, provider, { outputSchema: { type: "object", properties: { tally: { type: "number" } } } });
    expect(JSON.stringify(mock.requests[0].body)).toContain("tally");
  });

  test("says when the output was cut at its limit", async () => {
    using mock = modelMock(() => ({ text: "Once upon", finish: "length" }));
    expect((await ask(mock, provider)).finishReason).toBe("length");
  });

  test.each([true, "reset"])("a stream that ends early (%p) is an error, and is tried again", async (cut) => {
    using mock = modelMock((_, index) => ({ text: "whole answer", cut: index < 2 && cut }));
    await expect(ask(mock, provider)).rejects.toMatchObject({ code: "model_failed", retryable: true });
    expect(textOf(await ask(mock, provider, {}, QUICKLY))).toBe("whole answer");
  });

  test("a refusal is not tried again, names the key's variable and does not repeat the key", async () => {
    using mock = modelMock(() => ({ status: 401, message: `bad key ${MOCK_KEY}` }));
    const { message } = await ask(mock, provider, {}, QUICKLY).catch((error) => error);
    expect(message).toBe(
      `${provider}/${MOCK_MODELS[provider]}: HTTP 401: bad key [redacted]; check the key in MOCK_KEY`,
    );
    expect(mock.requests).toHaveLength(1);
  });
});

describe.concurrent("retries", () => {
  async function delays(answers, retry) {
    using mock = modelMock((_, index) => answers[index] ?? "fine");
    const waits = [];
    const policy = { retry, onRetry: ({ delayMs }) => waits.push(delayMs) };
    const outcome = await ask(mock, "local", {}, policy).then(textOf, (error) => error.message);
    return { waits, outcome };
  }

  test("double up to the longest delay, and end at maxAttempts", async () => {
    const policy = { maxAttempts: 5, initialDelayMs: 2, maxDelayMs: 10 };
    expect(await delays(Array(9).fill({ status: 503, message: "busy" }), policy)).toEqual({
      waits: [2, 4, 8, 10],
      outcome: "local/mock-model: HTTP 503: busy",
    });
  });

  test("wait as long as the provider asks", async () => {
    const asks = [{ "retry-after": "0.03" }, { "retry-after-ms": "7" }, { "retry-after": new Date(0).toUTCString() }];
    const answers = asks.map((headers) => ({ status: 429, headers }));
    expect(await delays(answers, { maxAttempts: 4, maxDelayMs: 1 })).toEqual({ waits: [30, 7, 0], outcome: "fine" });
  });

  test("give up at once when the provider asks for an hour, and say so", async () => {
    expect(await delays([{ status: 429, message: "quota", headers: { "retry-after": "3600" } }])).toEqual({
      waits: [],
      outcome: "local/mock-model: HTTP 429: quota (it asks to wait 1h)",
    });
  });

  test("cover a server that is not there", async () => {
    const mock = modelMock();
    mock.stop();
    await expect(ask(mock, "local")).rejects.toMatchObject({
      retryable: true,
      message: expect.stringContaining(`no answer from ${mock.url}`),
    });
  });

  test("count against the deadline", async () => {
    using mock = modelMock(() => ({ status: 500 }));
    const policy = { timeoutMs: 50, retry: { initialDelayMs: 20_000 } };
    await expect(ask(mock, "local", {}, policy)).rejects.toMatchObject({ code: "model_timeout" });
  });
});

describe.concurrent("a call", () => {
  test("stops mid-stream with the reason of its signal", async () => {
    using mock = modelMock(() => ({ text: "slow answer", pause: new Promise(() => {}) }));
    const stop = new AbortController();
    const request = { signal: stop.signal, onDelta: () => stop.abort("enough") };
    await expect(ask(mock, "anthropic", request, QUICKLY)).rejects.toBe("enough");
  });

  test("does not follow a redirect with the key", async () => {
    using elsewhere = modelMock();
    using mock = modelMock(({ path }) => Response.redirect(elsewhere.url + path, 307));
    await expect(ask(mock, "anthropic")).rejects.toThrow("HTTP 307");
    expect(elsewhere.requests).toEqual([]);
  });

  test("takes a web page for an error, not an empty answer", async () => {
    using mock = modelMock(() => new Response("<html>Sign in</html>"));
    for (const provider of Object.keys(MOCK_MODELS)) await expect(ask(mock, provider)).rejects.toThrow("the reply");
  });

  test("has no usage when the provider reported none", async () => {
    using mock = modelMock(() => ({ text: "free?", usage: null }));
    expect(await ask(mock, "local")).not.toHaveProperty("usage");
  });

  test("prices cached input apart", async () => {
    const usage = { input: 1_000, cacheRead: 600, cacheWrite: 300, output: 100 };
    using mock = modelMock(() => ({ text: "ok", usage }));
    // 100 fresh at $1, 600 read at $0.10, 300 written at $1.25 and 100 out at $5, for a million each.
    expect((await ask(mock, "anthropic")).usage).toMatchObject({ cachedInputTokens: 600, estimatedCost: 0.001035 });
  });

  test("returns a thinking block with its signature", async () => {
    using mock = modelMock(() => ({ text: "ok", reasoning: "Hm." }));
    const { content } = await ask(mock, "anthropic");
    await ask(mock, "anthropic", { messages: [user("hi"), { role: "assistant", content }, user("and?")] });
    expect(mock.requests[1].body.messages[1].content[0]).toEqual({
      type: "thinking",
      thinking: "Hm.",
      signature: "signed",
    });
  });

  test("joins system messages, sends JSON as text and finds an image's type", async () => {
    using mock = modelMock();
    const png = "iVBORw0KGgoAAAANSUhEUg==";
    const system = (text) => ({ role: "system", content: [{ type: "text", text }] });
    const content = [
      { type: "json", value: { a: 1 } },
      { type: "image", data: png },
      { type: "image", url: `data:image/png;base64,${png}` },
    ];
    await ask(mock, "local", { messages: [system("One."), system("Two."), { role: "user", content }] });
    const image = { type: "image_url", image_url: { url: `data:image/png;base64,${png}` } };
    expect(mock.requests[0].body.messages).toEqual([
      { role: "system", content: "One.\n\nTwo." },
      { role: "user", content: [{ type: "text", text: '{"a":1}' }, image, image] },
    ]);
  });

  test("tells a provider that needs it the type of an image at an address", async () => {
    using mock = modelMock();
    const content = [{ type: "image", url: "http://127.0.0.1/a.JPG?v=2" }];
    await ask(mock, "google", { messages: [{ role: "user", content }] });
    expect(mock.requests[0].body.contents[0].parts[0].fileData.mimeType).toBe("image/jpeg");
  });

  test("passes options under the provider's name into the body, and ignores the others", async () => {
    using mock = modelMock();
    await ask(mock, "local", { options: { temperature: 2, local: { top_k: 3 } } });
    expect(mock.requests[0].body.top_k).toBe(3);
    expect(mock.requests[0].body).not.toHaveProperty("temperature");
  });

  test("asks for strict output only with a schema that strict mode takes", async () => {
    using mock = modelMock();
    const open = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
    for (const outputSchema of [open, { ...open, additionalProperties: false }])
      await ask(mock, "openai", { outputSchema });
    expect(mock.requests.map(({ body }) => body.text.format.strict)).toEqual([false, true]);
  });
});
