// Random operations against a real store, any of which may crash before, during or just after its commit.
import { expect, test } from "bun:test";
import { activateAgent, setBudgets, suspendAgent } from "../../src/governance/agent/manage.ts";
import { bind } from "../../src/governance/gateway/binding.ts";
import { reconcile } from "../../src/governance/ledger/reconcile.ts";
import { agentOverview } from "../../src/governance/status.ts";
import { sql } from "../../src/store/store.ts";
import { seededRandom } from "../support/sandbox.ts";
import { activeAgent, caps, newHost, newWork, receiptsOf, spend, withClock } from "./support.ts";

const EPISODES = 150;
const STEPS = 80;
const DAY_MS = 86_400_000;
const CRASH = sql`SELECT a crash`;
const REFUSALS = ["conflict", "suspended", "governance_fence_stale", "already_applied"].concat(
  "effect_requires_reconciliation",
  "budget_exhausted_or_unbound",
);

/** `fuse.left` counts boundaries: one before each write, one before the commit and one after. */
function crashing(store, fuse) {
  const blows = () => fuse.left-- === 0;
  const cut = (writes) => [...writes.flatMap((write) => (blows() ? [CRASH] : [write])), ...(blows() ? [CRASH] : [])];
  const after = async (result) => (blows() ? store.run(CRASH) : result);
  const inTransaction = (work) => async (queries) => {
    const run = (statement) => queries.run(blows() ? CRASH : statement);
    const result = await work({ all: (read) => queries.all(read), get: (read) => queries.get(read), run });
    return blows() ? queries.run(CRASH) : result;
  };
  return Object.assign(Object.create(store), {
    batch: (statements) => store.batch(cut(statements)).then(after),
    transaction: (work) => store.transaction(inTransaction(work)).then(after),
    amend: (reads, decide) =>
      store
        .amend(reads, (rows) => {
          const { writes, result } = decide(rows);
          return { writes: cut(writes), result };
        })
        .then(after),
  });
}

async function episode(seed, seen) {
  const random = seededRandom(seed);
  const below = (count) => Math.floor(random() * count);
  const pick = (items) => items[below(items.length)];
  const clock = { at: Date.parse("2030-01-01T00:00:00Z") };
  const fuse = { left: -1 };
  const store = crashing(withClock((await newHost()).store, clock), fuse);
  let { host, binding } = await activeAgent({ mail: 120, tokens: "40/day" }, { store });
  let { holds, receipts, status } = { holds: [], receipts: [], status: (await agentOverview(host, "coder")).status };
  const dispatched = new Set();
  const final = new Map();
  const cost = () => ({ mail: below(random() < 0.1 ? 12 : 2), tokens: below(2) });

  async function reserve() {
    binding ??= await bind(host, "coder", newWork());
    const n = below(50);
    const charges = { mail: 1 + (n % 9), tokens: 1 + (n % 13) };
    const hold = await spend(binding, charges, { effectId: `e${n}`, input: below(20) === 0 });
    if (dispatched.has(n)) throw new Error(`e${n} was dispatched twice`);
    dispatched.add(n);
    holds.push(hold);
  }
  const operations = [
    ...Array(8).fill(reserve),
    ...Array(3).fill(() => pick(holds)?.settle({ state: "succeeded", cost: random() < 0.5 ? cost() : {} })),
    () => pick(holds)?.settle({ state: "indeterminate", reason: "unsure" }),
    () => pick(holds)?.settle({ state: "not_applied", proof: "rejected" }),
    ...Array(2).fill(() => {
      const finding = pick([{ outcome: "not_applied" }, { outcome: "succeeded", cost: cost() }]);
      return receipts.length > 0 && reconcile(host, "coder", { ...pick(receipts), proof: "log", ...finding });
    }),
    () => random() < 0.3 && suspendAgent(host, "coder"),
    ...Array(2).fill(() => activateAgent(host, "coder")),
    () =>
      setBudgets(
        host,
        "coder",
        caps({ mail: 40 + below(120) }).map((cap) => ({ cap })),
      ),
    () => (clock.at += pick([60_000, 3_600_000, DAY_MS])),
  ];

  for (let step = 0; step < STEPS; step++) {
    fuse.left = random() < 0.25 ? below(pick([5, 5, 10])) : -1;
    const boundary = fuse.left;
    try {
      await pick(operations)();
    } catch (error) {
      const crashed = error.code === "store_io" && boundary >= 0 && fuse.left < 0;
      if (!crashed && !REFUSALS.includes(error.code)) throw error;
      seen.add(crashed ? `crash ${boundary}` : error.code);
      if (crashed) holds = [];
      if (crashed || error.pause === "suspended") binding = undefined;
    }
    fuse.left = -1;

    const before = { count: receipts.length, status };
    receipts = await receiptsOf(host);
    status = (await agentOverview(host, "coder")).status;
    const problems = [...totalsProblems(receipts, status, clock.at), ...finalityProblems(receipts, final)];
    if (receipts.length > before.count) {
      if (before.status.status !== "active") problems.push("an effect was admitted while suspended");
      const passed = Object.values(status.budgets).some(({ spent, held, limit }) => spent + held > limit);
      if (passed) problems.push("an admission passed a cap");
    }
    if (![...dispatched].every((n) => receipts.some(({ effectId }) => effectId === `e${n}`)))
      problems.push("no receipt");
    if (problems.length > 0) throw new Error(`seed ${seed}, step ${step}: ${problems.join("; ")}`);
    for (const { state } of receipts) seen.add(state);
    if (status.reason) seen.add("overrun");
  }
  await store.close();
}

function totalsProblems(receipts, { budgets }, at) {
  const today = new Date(at).toISOString().slice(0, 10);
  return Object.entries(budgets).flatMap(([id, { spent, held, period }]) => {
    const sum = (...states) =>
      receipts
        .filter(({ state, admittedAt }) => states.includes(state) && (!period || admittedAt.startsWith(today)))
        .reduce((total, { charges }) => total + charges[id], 0);
    const agrees = spent === sum("succeeded") && held === sum("admitted", "indeterminate") && !sum("not_applied");
    return agrees ? [] : [`the totals of ${id} differ from its receipts`];
  });
}

function finalityProblems(receipts, final) {
  return receipts.flatMap(({ effectId, state, charges, settledAt }) => {
    const now = `${state} ${charges.mail} ${charges.tokens} ${settledAt}`;
    if (settledAt && !final.has(effectId)) final.set(effectId, now);
    return (final.get(effectId) ?? now) === now ? [] : [`${effectId} was settled twice`];
  });
}

test(`${EPISODES * STEPS} operations with crashes keep totals, caps and single dispatch`, async () => {
  const seen = new Set();
  for (let seed = 1; seed <= EPISODES; seed++) await episode(seed, seen);
  const crashes = Array.from({ length: 10 }, (_, boundary) => `crash ${boundary}`);
  const states = ["admitted", "indeterminate", "succeeded", "not_applied", "overrun"];
  expect([...REFUSALS, ...crashes, ...states].filter((outcome) => !seen.has(outcome))).toEqual([]);
}, 600_000);
