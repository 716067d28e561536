// The compiled meter between a child and a mock. The child sends each request both ways, in turn.
import { governed } from "../governance/support.ts";
import { KEYS, upstreamsAt } from "../meter/support.ts";
import { modelMock } from "../support/model-mock.ts";
import { median, report } from "./measure.ts";

const PAUSE_MS = 200;

const CHILD = `
const [direct, kilobytes, rounds, text] = process.argv.slice(2);
const line = 'const greeting = "héllo, wörld"; // and so on\\n';
const messages = Array.from({ length: kilobytes }, (_, index) => ({ role: "user", content: [{ type: "text", text: index + line.repeat(19) }] }));
const body = JSON.stringify({ model: "claude-opus-5", max_tokens: 128000, stream: true, messages: [...messages, { role: "user", content: text }] });
async function firstByte(base) {
  const start = performance.now();
  const response = await fetch(base + "/v1/messages", { method: "POST", body, headers: { "x-api-key": process.env.ANTHROPIC_API_KEY } });
  if (!response.ok) throw new Error(await response.text());
  let ms;
  for await (const _ of response.body) ms ??= performance.now() - start;
  return ms;
}
const times = { direct: [], metered: [] };
for (let round = 0; round < rounds; round++) {
  times.direct.push(await firstByte(direct));
  times.metered.push(await firstByte(process.env.ANTHROPIC_BASE_URL));
}
console.log(JSON.stringify(times));`;

// A model takes a moment between its first words and its last.
using mock = modelMock(({ prompt }) => {
  mock.requests.length = 0;
  return { text: "first second", usage: { input: 1, output: 1 }, pause: Bun.sleep(prompt === "slow" ? PAUSE_MS : 5) };
});

async function firstBytes(cap, kilobytes, rounds, text = "quick") {
  const box = await governed(`--budget usd=${cap}`, { "child.js": CHILD });
  const command = [process.execPath, "child.js", mock.url, `${kilobytes}`, `${rounds}`, text];
  const { json } = await box.ok(["governance", "meter", "coder", "--", ...command], {
    env: { ...upstreamsAt(mock), ...KEYS },
  });
  return { direct: median(json.direct), metered: median(json.metered) };
}

for (const [work, cap, kilobytes, limitMs] of [
  ["meter: first byte, 100 KB", 100, 100, 2],
  ["meter: first byte, 100 KB, limit lowered", 2, 100, 2],
  ["meter: first byte, 1 MB", 100, 1000, 20],
]) {
  const { direct, metered } = await firstBytes(cap, kilobytes, 201);
  const added = metered - direct;
  report({
    work,
    measured: `+${added.toFixed(2)} ms`,
    against: `direct ${direct.toFixed(2)} ms`,
    target: `≤ +${limitMs} ms`,
    met: added <= limitMs,
  });
}

const { metered } = await firstBytes(100, 100, 5, "slow");
report({
  work: "meter: first byte of a slow stream",
  measured: `${metered.toFixed(1)} ms`,
  against: `last byte ${PAUSE_MS} ms`,
  target: "not buffered",
  met: metered < PAUSE_MS / 2,
});
