import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { keyringFrom, sealInvocation, unseal } from "../../src/run/remote/seal.ts";
import { failure } from "../governance/support.ts";
import { agent, approval, hookServer, never, prompt, webhook } from "../run/support.ts";
import { modelMock } from "../support/model-mock.ts";
import { BINARY, sandbox, until } from "../support/sandbox.ts";
import { chain } from "./support.ts";

const invocation = (request, action = "run") => ({ protocolVersion: "1.0", action, request });

/** A machine with a store of its own. `invoke` gives the exit code and the lines, the last of each type under its name. */
function machine(mock, files = {}) {
  const box = sandbox({ ...(mock && { "agent-runtime.config.json": mock.config }), ...files });
  async function invoke(input, flags = [], env = {}) {
    const stdin = Buffer.from(typeof input === "string" ? input : JSON.stringify(input, null, 2));
    const { code, stdout } = await box.run(["run", "worker", "--stdio", ...flags], {
      stdin,
      env: { ...mock?.env, ...env },
    });
    const lines = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    return { code, lines, ...Object.fromEntries(lines.map((line) => [line.type, line[line.type]])) };
  }
  return { ...box, invoke };
}

describe.concurrent("run worker --stdio", () => {
  test("says ready, then each event, then the whole result", async () => {
    using mock = modelMock();
    const manifest = agent([prompt("a", "{{topic}}", { outputVariable: "said" })], { variables: { topic: "x" } });
    const request = { manifest, runId: "r", variables: [{ key: "topic", value: "tides" }], metadata: { by: "test" } };
    const { code, lines, result } = await machine(mock).invoke(`\ufeff${JSON.stringify(invocation(request))}\r\n`);
    expect([code, [...new Set(lines.map(({ type }) => type))]]).toEqual([0, ["ready", "event", "result"]]);
    expect(lines.every(({ protocolVersion }) => protocolVersion === "1.0")).toBe(true);
    const state = { topic: "tides", said: "tides" };
    expect(result).toMatchObject({
      runId: "r",
      output: "tides",
      state,
      variables: state,
      stepResults: [{ stepId: "a" }],
    });
  });

  test("the same idempotency key gives the first result again", async () => {
    using mock = modelMock();
    const { invoke } = machine(mock);
    const input = invocation({ manifest: chain("one"), idempotencyKey: "k" });
    expect((await invoke(input)).result).toEqual((await invoke(input)).result);
    expect(mock.requests).toHaveLength(1);
  });

  test("a run that ran out of time resumes on another machine, from the checkpoint that it gave", async () => {
    let stuck = true;
    using mock = modelMock(({ prompt }) => (stuck && prompt === "two" ? never() : prompt));
    const manifest = chain("one", "two");
    const first = await machine(mock).invoke(invocation({ manifest, runId: "r", timeoutMs: 3000 }));
    expect([first.code, first.error.code, first.status.status]).toEqual([1, "WORKER_EXECUTION_FAILED", "interrupted"]);
    stuck = false;
    const resume = (changes) =>
      invocation({ manifest, runId: "r", attempt: 2, checkpoint: first.status.checkpoint, ...changes }, "resume");
    expect((await machine(mock).invoke(resume({ manifest: chain("one", "2") }))).error.message).toContain(
      "another manifest",
    );
    const second = machine(mock);
    expect((await second.invoke(resume())).result.output).toBe("two");
    expect(mock.requests.filter((request) => request.prompt === "one")).toHaveLength(1);
  });

  test("an attempt may skip those that never began, but may not come twice", async () => {
    const { invoke } = machine();
    const request = { manifest: agent([approval("ok")]), runId: "r" };
    const resume = (attempt) => invoke(invocation({ ...request, attempt, checkpointReference: "r" }, "resume"));
    expect((await invoke(invocation(request))).error.message).toStartWith("the run is paused: ");
    expect((await resume(4)).event).toMatchObject({ type: "run.suspended", attempt: 4 });
    for (const late of [3, 4]) expect((await resume(late)).error.message).toContain("has had attempt 4");
  });

  test("a machine that crashed in a run takes on what another has done since", async () => {
    let hangOn = "one";
    using mock = modelMock(({ prompt }) => (prompt === hangOn ? never() : prompt));
    const request = { manifest: chain("one", "two"), runId: "r" };
    const [first, second] = [machine(mock), machine(mock)];
    async function stoppedIn(box, prompt, signal, input) {
      const before = mock.requests.length;
      hangOn = prompt;
      const stdin = Buffer.from(JSON.stringify(input));
      const child = Bun.spawn([BINARY, "run", "worker", "--stdio"], {
        cwd: box.dir,
        env: { ...box.env, ...mock.env },
        stdin,
      });
      await until(() => mock.requests.slice(before).some((asked) => asked.prompt === prompt));
      child.kill(signal);
      await child.exited;
      return Bun.JSONL.parse(await child.stdout.text()).find(({ type }) => type === "status")?.status.checkpoint;
    }
    const resume = (attempt, checkpoint) => invocation({ ...request, attempt, checkpoint }, "resume");
    const early = await stoppedIn(first, "one", "SIGTERM", invocation(request));
    await stoppedIn(first, "one", "SIGKILL", resume(2, early));
    const later = await stoppedIn(second, "two", "SIGTERM", resume(3, early));
    hangOn = undefined;
    const before = mock.requests.length;
    expect((await first.invoke(resume(4, later))).result?.output).toBe("two");
    expect(mock.requests.slice(before).map(({ prompt }) => prompt)).toEqual(["two"]);
  });

  const manifest = agent([]);
  test.each([
    ["nothing", "", "the invocation"],
    ["another version", { ...invocation({ manifest }), protocolVersion: "2.0" }, 'must be "1.0"'],
    ["a misspelt field", invocation({ manifest, runid: "r" }), "runId"],
    ["a bad manifest", invocation({ manifest: agent([prompt("a", "{{ nope }}")]) }), "nope"],
    ["a bare resume", invocation({ manifest }, "resume"), "is required to resume"],
    ["a resume with variables", invocation({ manifest, variables: [] }, "resume"), "cannot be set on resuming"],
    ["an unknown run", invocation({ manifest, runId: "r", attempt: 2, checkpointReference: "r" }, "resume"), "no run"],
    ["more than 16 MiB", " ".repeat(2 ** 24 + 1), "16 MiB"],
  ])("refuses %s", async (_, input, words) => {
    const { code, error } = await machine().invoke(input);
    expect([code, error.message]).toEqual([1, expect.stringContaining(words)]);
  });

  test("webhooks, references and inline configuration each need the host's leave", async () => {
    using hooks = hookServer();
    const { invoke } = machine(undefined, { "child.json": manifest, "other.json": { version: "1.0" } });
    for (const [request, flags] of [
      [{ manifest: agent([webhook("w", hooks.url)]) }, ["--allow-webhook", hooks.url]],
      [{ manifest: agent([{ id: "s", type: "sub-run", manifestRef: "child.json" }]) }, ["--allow-references"]],
      [{ manifest, configReference: "other.json" }, ["--allow-references"]],
      [{ manifest, configuration: { version: "1.0" } }, ["--allow-inline-config"]],
    ]) {
      expect((await invoke(invocation(request))).error.message).toContain(flags[0]);
      expect((await invoke(invocation(request), flags)).code).toBe(0);
    }
    expect(hooks.requests).toHaveLength(1);
  });

  test("even with leave, it cannot point the worker at an address or outside its folder", async () => {
    using mock = modelMock();
    const { invoke } = machine(undefined, { "../outside.json": { version: "1.0" } });
    const connections = { c: { driver: "mcp", url: mock.url, tools: ["t"], readTools: ["t"] } };
    for (const [request, words] of [
      [{ configuration: mock.config }, "baseURL: is not allowed"],
      [{ configuration: { version: "1.0", connections } }, "connections: is not allowed"],
      [{ configReference: "../outside.json" }, "is not a file in the worker's folder"],
      [{ configReference: "../missing.json" }, "is not a file in the worker's folder"],
    ]) {
      const { error } = await invoke(invocation({ manifest, ...request }), [
        "--allow-references",
        "--allow-inline-config",
      ]);
      expect(error.message).toContain(words);
    }
  });
});

describe("a sealed invocation", () => {
  const keys = { old: Buffer.alloc(32, 1).toBase64(), new: Buffer.alloc(32, 2).toBase64() };
  const env = { AGENT_RUNTIME_MODAL_INVOCATION_KEYS: JSON.stringify(keys) };
  const keyring = keyringFrom({ ...env, AGENT_RUNTIME_MODAL_INVOCATION_ACTIVE_KEY_ID: "old" });
  const binding = { executionId: "e", runId: "r", attempt: 1, audience: "a" };
  const plain = invocation({ manifest: agent([]), runId: "r" });
  const seal = (changes, lifetimeMs) => sealInvocation(plain, { ...binding, ...changes }, keyring, lifetimeMs);

  test("opens only where, when and for what it was sealed", async () => {
    const invoke = async (input) => machine().invoke(await input, ["--execution", "e", "--audience", "a"], env);
    expect((await invoke(seal())).code).toBe(0);
    for (const [input, words] of [
      [plain, "only sealed"],
      [seal({ executionId: "other" }), "another --execution"],
      [seal({ audience: "other" }), "another --audience"],
      [seal({ runId: "other" }), "another run or attempt"],
      [seal({ attempt: 2 }), "another run or attempt"],
      [seal({}, -1), "has expired"],
    ]) {
      expect((await invoke(input)).error.message).toContain(words);
    }
  });

  test("lasts five minutes, and at most fifteen", async () => {
    const minutes = ({ seal }) => (seal.expiresAt - seal.issuedAt) / 60_000;
    expect([minutes(await seal()), minutes(await seal({}, 3_600_000))]).toEqual([5, 15]);
  });

  test("does not open after any change to it", async () => {
    const sealed = await seal();
    const changeField = fc.constantFrom(...Object.entries(sealed.seal)).map(([name, value]) => ({
      seal: { ...sealed.seal, [name]: name === "keyId" ? "new" : value + 1 },
    }));
    const flipBit = fc.tuple(fc.constantFrom("iv", "ciphertext"), fc.nat()).map(([name, bit]) => {
      const bytes = Uint8Array.fromBase64(sealed[name]);
      bytes[(bit >> 3) % bytes.length] ^= 1 << (bit % 8);
      return { [name]: bytes.toBase64() };
    });
    await fc.assert(
      fc.asyncProperty(fc.oneof(changeField, flipBit), async (change) => {
        expect((await failure(unseal({ ...sealed, ...change }, binding, keyring))).message).toContain("was altered");
      }),
    );
  });

  test("keys of the wrong form are refused without being quoted", () => {
    for (const value of ["k1=c2VjcmV0", '{"k1":"c2VjcmV0"}', "{}"]) {
      expect(() => keyringFrom({ AGENT_RUNTIME_MODAL_INVOCATION_KEYS: value })).toThrow(
        /must be a JSON object[^=]*base64$/,
      );
    }
  });
});
