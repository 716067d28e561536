import { Database } from "bun:sqlite";
import { join } from "node:path";
import { sql } from "../../src/store/sql.ts";
import { activeAgent, spend } from "../governance/support.ts";
import { BINARY, sandbox } from "../support/sandbox.ts";
import { taskBox } from "../task/setup.ts";
import { againstFloor, floorCommand, median, report, reportAgainstFloor, timeProcess } from "./measure.ts";

const ROUNDS = 15;
const PAIRS = 200;
const RECEIPTS = 1_000_000;
const BUDGETS = { calls: 1e9, usd: "1000000/day" };

function bareCommits(folder) {
  const database = new Database(join(folder, "bare.db"));
  database.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)");
  const insert = database.prepare("INSERT INTO t (v) VALUES ('x')");
  return () => [insert.run(), insert.run()];
}

async function ledger(box) {
  const { host, binding } = await activeAgent(BUDGETS, { location: box.store });
  const pair = async () => (await spend(binding, { calls: 1, usd: 900 })).settle({ usd: 700 });
  await pair();
  return { store: host.store, pair };
}

/** Copies the first receipt under random IDs. */
async function fill(store) {
  const copies = sql`WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ${RECEIPTS})`;
  await store.batch([
    sql`${copies} INSERT INTO effects SELECT tenant, agent, i, lower(hex(randomblob(18))), admission
      FROM n, effects WHERE sequence = 1`,
    sql`${copies} INSERT INTO effect_outcomes SELECT tenant, agent, i, state, outcome
      FROM n, effect_outcomes WHERE sequence = 1`,
    sql`UPDATE agents SET totals = json_set(totals, '$.sequence', ${RECEIPTS})`,
  ]);
  await store.get(sql`PRAGMA wal_checkpoint(TRUNCATE)`);
}

/** The mean time of each within a round, which includes checkpoints, and the median of that over the rounds. */
async function inTurn(works) {
  const times = works.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, work] of works.entries()) {
      const start = performance.now();
      for (let count = 0; count < PAIRS; count++) await work();
      times[index].push((performance.now() - start) / PAIRS);
    }
  }
  return times.map(median);
}

const [small, large] = [taskBox(), sandbox()];
const [empty, full] = [await ledger(small), await ledger(large)];
await fill(full.store);
const [bareMs, ...pairMs] = await inTurn([bareCommits(small.home), empty.pair, full.pair]);
for (const [index, size] of ["new ledger", "1,000,000 receipts"].entries()) {
  const share = bareMs / pairMs[index];
  report({
    work: `reserve and settle, ${size}`,
    measured: `${pairMs[index].toFixed(2)} ms, ${(share * 100).toFixed(0)}% of the rate`,
    against: `two bare commits ${bareMs.toFixed(2)} ms`,
    target: "≥ 70%",
    met: share >= 0.7,
  });
}
await empty.store.close();
await full.store.close();

const STATUS = [BINARY, "governance", "status", "coder"];
reportAgainstFloor("governance status", await againstFloor(small, () => STATUS), 1.7);
reportAgainstFloor("governance status, 1,000,000 receipts", await againstFloor(large, () => STATUS), 1.7);

// What three commits cost a process is what a program that does nothing else takes beyond an empty one.
small.write(
  "commits.ts",
  `import { Database } from "bun:sqlite";
  const database = new Database(${JSON.stringify(join(small.home, "cold.db"))});
  database.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS t (v TEXT)");
  for (const _ of [1, 2, 3]) database.run("INSERT INTO t VALUES ('x')");
  database.close();`,
);
const compile = { outfile: small.path("commits"), autoloadDotenv: false, autoloadBunfig: false };
await Bun.build({ entrypoints: [small.path("commits.ts")], compile, bytecode: true, format: "esm" });
await small.ok(["governance", "init", "timed", "--budget", "seconds=100000"]);
const floor = await floorCommand();
const rounds = Array.from({ length: 101 }, (_, round) =>
  [
    floor,
    [compile.outfile],
    [BINARY, "task", "run"],
    [BINARY, "governance", "exec", "coder", "--effect-id", `e${round}`, "--", "true"],
    [BINARY, "task", "run", "--agent", "timed"],
  ].map((argv) => timeProcess(small, argv).ms),
);
const [floorMs, commitsMs, taskMs, ...governedMs] = rounds[0].map((_, index) => median(rounds.map((ms) => ms[index])));
for (const [index, work] of ["governance exec of true", "task run --agent of true"].entries()) {
  const allowedMs = taskMs + commitsMs - floorMs;
  report({
    work,
    measured: `${governedMs[index].toFixed(1)} ms`,
    against: `task run ${taskMs.toFixed(1)} + commits ${(commitsMs - floorMs).toFixed(1)} ms`,
    target: `≤ ${allowedMs.toFixed(1)} ms`,
    met: governedMs[index] <= allowedMs,
  });
}
