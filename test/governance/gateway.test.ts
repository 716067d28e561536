import { afterEach, expect, mock, setSystemTime, test } from "bun:test";
import { activateAgent, initAgent, suspendAgent } from "../../src/governance/agent/manage.ts";
import { bind } from "../../src/governance/gateway/binding.ts";
import { Grant } from "../../src/governance/gateway/grant.ts";
import { guard } from "../../src/governance/gateway/guard.ts";
import { Watch } from "../../src/governance/gateway/watch.ts";
import { reconcile } from "../../src/governance/ledger/reconcile.ts";
import { until } from "../support/sandbox.ts";
import { actingAs, activeAgent, budgetsOf, failure, newWork, receiptsOf, spend } from "./support.ts";

const ACTION = { tool: "exec", operation: "run", input: { to: "someone" } };
const quoteOf = (effectId, units) => ({ effectId, charges: [{ budgetId: "mail", unit: "mail", units }] });
const codeOf = async (promise) => (await failure(promise)).code;

afterEach(() => setSystemTime());

async function mailer() {
  const { host, binding } = await activeAgent({ mail: 10 });
  const dispatch = mock(async () => ({ ok: true }));
  const send = async ({ effectId = "e", units = 7, action = ACTION, grant, ...handler } = {}) =>
    guard(grant ?? (await Grant.issue(binding, action)), action, {
      quote: () => quoteOf(effectId, units),
      dispatch,
      ...handler,
    });
  const mail = async () => (await budgetsOf(host)).mail;
  const resolve = ({ effectId, requestDigest }, outcome, more) =>
    reconcile(host, "coder", { effectId, requestDigest, outcome, proof: "log", ...more });
  return { host, binding, dispatch, send, mail, resolve };
}

const failing = { dispatch: async () => ({ ok: false }) };

test("16. an identical repeat neither charges nor dispatches again", async () => {
  const { send, dispatch, mail } = await mailer();
  expect((await send({ units: 2 })).receipt.state).toBe("succeeded");
  expect(dispatch.mock.calls).toMatchObject([[ACTION, { idempotencyKey: "e" }]]);
  expect(await failure(send({ units: 2 }))).toMatchObject({ code: "already_applied", receipt: { effectId: "e" } });
  await send({ effectId: "unsure", units: 1, ...failing });
  expect(await failure(send({ effectId: "unsure", units: 1 }))).toMatchObject({ pause: "unknown_effect" });
  expect(dispatch).toHaveBeenCalledTimes(1);
  expect(await mail()).toMatchObject({ spent: 2, held: 1 });
});

test("17. an effect's ID conflicts with other content, and with any new attempt after a refund", async () => {
  const { send, dispatch, resolve } = await mailer();
  const { receipt } = await send({ units: 1, ...failing });
  expect(await codeOf(send({ units: 2 }))).toBe("conflict");
  expect(await codeOf(send({ units: 1, action: { ...ACTION, input: "other" } }))).toBe("conflict");
  await resolve(receipt, "not_applied");
  expect(await codeOf(send({ units: 1 }))).toBe("conflict");
  expect(dispatch).not.toHaveBeenCalled();
});

test("18. a suspension that commits before the reservation leaves no receipt or charge", async () => {
  const { host, send, dispatch, mail } = await mailer();
  const quote = () => suspendAgent(host, "coder").then(() => quoteOf("e", 1));
  expect(await codeOf(send({ quote }))).toBe("suspended");
  expect([await receiptsOf(host), (await mail()).remaining, dispatch.mock.calls]).toEqual([[], 10, []]);
});

test("19. an effect admitted before a suspension may finish and be recorded", async () => {
  const { host, send, mail } = await mailer();
  const { receipt } = await send({ dispatch: () => suspendAgent(host, "coder").then(() => ({ ok: true })) });
  expect([receipt.state, (await mail()).spent]).toEqual(["succeeded", 7]);
});

test.each([
  ["an exception", { dispatch: () => Promise.reject(new Error("key=secret")) }],
  ["a timeout", { dispatch: () => new Promise(() => {}), timeoutMs: 5 }],
  ["ok: false", failing],
])("20. %s keeps the hold, which blocks later spending", async (_, handler) => {
  const { send, mail } = await mailer();
  const { receipt } = await send(handler);
  expect([receipt.state, JSON.stringify(receipt).includes("secret")]).toEqual(["indeterminate", false]);
  expect(await mail()).toMatchObject({ spent: 0, held: 7 });
  expect((await failure(send({ effectId: "next" }))).pause).toBe("budget");
});

test("21. a matching proof of not_applied refunds exactly once, even while suspended", async () => {
  const { host, send, mail, resolve } = await mailer();
  await send({ effectId: "other", units: 2, ...failing });
  const { receipt } = await send(failing);
  await suspendAgent(host, "coder");
  const [first, second] = await Promise.all([1, 2].map(() => resolve(receipt, "not_applied")));
  expect(second).toEqual(first);
  expect(await mail()).toMatchObject({ spent: 0, held: 2 });
});

test("22. a proof with the wrong digest, and a change to a final outcome, conflict", async () => {
  const { host, send, mail, resolve } = await mailer();
  const { receipt } = await send(failing);
  expect(await codeOf(resolve({ ...receipt, requestDigest: "sha256:other" }, "not_applied"))).toBe("conflict");
  const finding = { ...receipt, outcome: "not_applied", proof: "log" };
  expect(await codeOf(reconcile(actingAs(host, "stranger"), "coder", finding))).toBe("forbidden");
  await resolve(receipt, "succeeded", { cost: { mail: 5 } });
  expect(await codeOf(resolve(receipt, "not_applied"))).toBe("conflict");
  expect(await codeOf(resolve(receipt, "succeeded", { cost: { mail: 1 } }))).toBe("conflict");
  expect(await mail()).toMatchObject({ spent: 5, held: 0 });
});

test("an effect that is known to be in flight cannot be reconciled", async () => {
  const { host, binding, resolve } = await mailer();
  await spend(binding, { mail: 1 });
  const [receipt] = await receiptsOf(host, "admitted");
  expect((await failure(resolve(receipt, "not_applied"))).message).toContain("still in flight");
});

test("27. a runtime that lacks pre_action gets no binding", async () => {
  const { host } = await activeAgent();
  const lacking = { ...host, profile: { ...host.profile, preActionCheckpoint: false } };
  expect(await codeOf(bind(lacking, "coder", newWork()))).toBe("agent_governance_binding_mismatch");
});

test.each(["pre_step", "pre_action", "post_output"])(
  "28. suspension inside the %s hook aborts the signal and fails the work",
  async (checkpoint) => {
    const { host, binding } = await activeAgent();
    using watch = new Watch(binding, { hook: () => suspendAgent(host, "coder") });
    const denial = await failure(watch.checkpoint(checkpoint));
    expect([denial.code, watch.signal.reason.code]).toEqual(["suspended", "suspended"]);
  },
);

test("28. suspension between checkpoints aborts the signal, and a hook's own failure does not", async () => {
  const { host, binding } = await activeAgent();
  using watch = new Watch(binding, { hook: () => Promise.reject(new Error("mine")) });
  expect([(await failure(watch.checkpoint("pre_step"))).message, watch.signal.aborted]).toEqual(["mine", false]);
  await suspendAgent(host, "coder", "enough");
  expect((await until(() => watch.signal.reason)).message).toContain("suspended: enough");
});

test("29. work that is bound and current passes every checkpoint, and can see its binding", async () => {
  const { binding } = await activeAgent();
  const seen = [];
  using watch = new Watch(binding, { hook: (checkpoint) => void seen.push(checkpoint) });
  await watch.checkpoint("pre_step");
  await watch.checkpoint("pre_action");
  const receipt = await (await spend(binding, {})).settle();
  await watch.checkpoint("post_output");
  expect([seen, watch.signal.aborted]).toEqual([["pre_step", "pre_action", "post_output"], false]);
  expect(receipt).toMatchObject({ taskId: binding.taskId, epoch: binding.head.authorityEpoch });
});

test("30. a task that is edited, reassigned or old cannot run, and its binding cannot be replaced", async () => {
  const { host } = await activeAgent();
  await initAgent(host, "other", { rules: [] });
  const work = newWork();
  await bind(host, "coder", work);
  const binding = await bind(host, "coder", work);
  expect(await codeOf(bind(host, "coder", { ...work, taskDigest: "sha256:edited" }))).toBe("task_binding_conflict");
  expect(await codeOf(bind(host, "other", work))).toBe("task_binding_conflict");
  await suspendAgent(host, "coder");
  await activateAgent(host, "coder");
  expect(await codeOf(bind(host, "coder", work))).toBe("task_binding_conflict");
  expect(await codeOf(spend(binding, {}))).toBe("governance_fence_stale");
});

test("31. input that differs from the grant is never dispatched", async () => {
  const { binding, send, dispatch } = await mailer();
  const grant = await Grant.issue(binding, ACTION);
  expect(await codeOf(send({ grant, action: { ...ACTION, input: { to: "everyone" } } }))).toBe("grant_action_mismatch");
  const quote = (action) => Object.assign(action.input, { to: "everyone" }) && quoteOf("e", 1);
  expect(await codeOf(send({ grant, action: structuredClone(ACTION), quote }))).toBe("grant_action_mismatch");
  expect(dispatch).not.toHaveBeenCalled();
});

test("32. authority that is revoked during quoting prevents reservation and dispatch", async () => {
  const { host, send, dispatch } = await mailer();
  const authorized = mock(() => false).mockReturnValueOnce(true);
  expect(await codeOf(send({ authorized }))).toBe("base_action_authority_stale");
  expect([await receiptsOf(host), dispatch.mock.calls]).toEqual([[], []]);
});

test("33. a grant from an earlier epoch fails after reactivation", async () => {
  const { host, binding, send } = await mailer();
  const grant = await Grant.issue(binding, ACTION);
  await suspendAgent(host, "coder");
  await activateAgent(host, "coder");
  expect(await codeOf(send({ grant }))).toBe("governance_fence_stale");
});

test("a grant is good once, and for two minutes", async () => {
  const { binding, send } = await mailer();
  const [grant, late] = [await Grant.issue(binding, ACTION), await Grant.issue(binding, ACTION)];
  await send({ grant, units: 1 });
  expect(await codeOf(send({ grant, effectId: "second", units: 1 }))).toBe("grant_consumed");
  setSystemTime(Date.now() + 120_001);
  expect(await codeOf(send({ grant: late, effectId: "third", units: 1 }))).toBe("grant_expired");
});
