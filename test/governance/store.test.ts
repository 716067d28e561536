import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { applyOperation } from "../../src/governance/agent/operations.ts";
import { bind } from "../../src/governance/gateway/binding.ts";
import { overviewOfAll } from "../../src/governance/status.ts";
import { SCHEMA_VERSION } from "../../src/store/migrations/version.ts";
import { rollBackSqlite } from "../../src/store/sqlite-rollback.ts";
import { sandbox } from "../support/sandbox.ts";
import { activeAgent, budgetsOf, failure, newHost, receiptsOf, spend } from "./support.ts";

const GOVERNANCE_VERSION = 2;

async function usedStore() {
  const { store: location } = sandbox();
  const { host, binding } = await activeAgent({ mail: 10 }, { location });
  await (await spend(binding, { mail: 3 })).settle();
  await (await spend(binding, { mail: 2 })).indeterminate("unsure");
  const state = [await budgetsOf(host), await receiptsOf(host)];
  await host.store.close();
  return { location, binding, state };
}

function rollBackThroughGovernance(path) {
  for (let version = SCHEMA_VERSION; version >= GOVERNANCE_VERSION; version--) {
    rollBackSqlite(path, { version, confirmation: `agent-runtime ${version} ${path}`, acceptDataLoss: true });
  }
}

test("24. usage, receipts and bindings survive reopening the store", async () => {
  const { location, binding, state } = await usedStore();
  const host = await newHost(location);
  expect([await budgetsOf(host), await receiptsOf(host)]).toEqual(state);
  const edited = { taskId: binding.taskId, taskDigest: "sha256:edited" };
  expect((await failure(bind(host, "coder", edited))).code).toBe("task_binding_conflict");
});

test("25. the database refuses to change limits, bindings, history and receipts", async () => {
  using database = new Database((await usedStore()).location);
  for (const table of ["agent_limits", "task_bindings", "agent_history", "effects", "effect_outcomes"]) {
    expect(() => database.run(`UPDATE ${table} SET tenant = 'x'`)).toThrow("append-only");
    expect(() => database.run(`DELETE FROM ${table}`)).toThrow("append-only");
  }
});

test("26. a store with no activation rolls back and migrates again", async () => {
  const { store: location } = sandbox();
  const host = await newHost(location);
  const command = { kind: "create", purpose: "Help" };
  await applyOperation(host, "coder", { operationId: "create", expectedRevision: null, command });
  await host.store.close();
  const request = { version: SCHEMA_VERSION, confirmation: `agent-runtime ${SCHEMA_VERSION} ${location}` };
  expect(() => rollBackSqlite(location, { ...request, acceptDataLoss: false })).toThrow("confirm");
  expect(() => rollBackSqlite(location, { ...request, acceptDataLoss: true, confirmation: "yes" })).toThrow("confirm");
  rollBackThroughGovernance(location);
  expect(() => rollBackSqlite(location, { ...request, acceptDataLoss: true })).toThrow("not at version");
  expect(await overviewOfAll(await newHost(location))).toEqual([]);
});

test("26. a history of activation blocks the rollback, and nothing of it is lost", async () => {
  const { location, state } = await usedStore();
  expect(() => rollBackThroughGovernance(location)).toThrow("an agent has been activated");
  const host = await newHost(location);
  expect([await budgetsOf(host), await receiptsOf(host)]).toEqual(state);
});

test("a reservation and its settlement are two amendments, which is four exchanges with the database", async () => {
  const { host, binding } = await activeAgent({ calls: 10, usd: "1/day" });
  const calls = [];
  const store = new Proxy(host.store, {
    get(target, name) {
      if (typeof target[name] !== "function") return target[name];
      calls.push(name);
      return target[name].bind(target);
    },
  });
  await (await spend({ ...binding, host: { ...host, store } }, { calls: 1, usd: 9 })).settle({ usd: 5 });
  expect(calls).toEqual(["amend", "amend"]);
});
