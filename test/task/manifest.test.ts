import { describe, expect, test } from "bun:test";
import { symlinkSync, truncateSync } from "node:fs";
import { ROOT, sandbox } from "../support/sandbox.ts";
import { MANIFEST, taskBox } from "./setup.ts";

async function refusal(box, command = "validate") {
  const result = await box.run(["task", command]);
  expect(result).toMatchObject({ code: 1, stdout: "" });
  return result.error;
}

describe.concurrent("a Task manifest", () => {
  test("the example is valid and accepted", async () => {
    const flags = ["--manifest", `${ROOT}/examples/basic/agent.json`, "-workspace", `${ROOT}/examples/basic`];
    expect((await sandbox().ok(["task", "validate", ...flags])).stdout).toBe('Task manifest "greeting" is valid\n');
    expect((await sandbox().ok(["task", "run", ...flags])).json.output).toContain("SAY HELLO");
  });

  test("reads the same with a BOM and CRLF", async () => {
    const text = `\ufeff${JSON.stringify(MANIFEST, null, "\t").replaceAll("\n", "\r\n")}`;
    expect((await taskBox({}, { "agent.json": text }).ok(["task", "run"])).json.accepted).toBe(true);
  });

  test("may give null for an optional field", async () => {
    const acceptance = { exit_codes: [0], output_contains: null };
    const box = taskBox({ acceptance, description: null, workdir: null, env: null, max_output_bytes: null });
    expect((await box.ok(["task", "run"])).json.accepted).toBe(true);
  });

  test("has all its problems reported at once, with lines", async () => {
    const { error, message } = await refusal(taskBox({ id: "Bad", timeout: "25h", enviroment: [], workdri: "." }));
    expect(error).toBe("invalid_manifest");
    expect(message).toContain("agent.json:3: id: must be lowercase");
    expect(message).toContain("timeout: must be above 0 and at most 24h");
    expect(message).toContain("enviroment: unknown key");
    expect(message).toContain('workdri: unknown key (did you mean "workdir"?)');
  });

  test.each([
    [{ schema_version: "v2" }, "schema_version"],
    [{ instructions: [] }, "instructions"],
    [{ instructions: ["AGENTS.md", "AGENTS.md"] }, "instructions"],
    [{ command: [" "] }, "command[0]"],
    [{ acceptance: { exit_codes: [256] } }, "acceptance.exit_codes[0]"],
    [{ acceptance: { exit_codes: [0], output_contains: [""] } }, "acceptance.output_contains[0]"],
    [{ acceptance: undefined }, "acceptance: is required"],
    [{ env: ["A=1"] }, "env[0]"],
    [{ timeout: "0s" }, "timeout"],
    [{ timeout: "1d" }, "timeout"],
    [{ timeout: null }, "timeout"],
    [{ max_output_bytes: 0 }, "max_output_bytes"],
    [{ max_context_bytes: 16777217 }, "max_context_bytes"],
  ])("refuses %j", async (fields, named) => {
    expect((await refusal(taskBox(fields))).message).toContain(named);
  });

  test.each([
    ['{\n"id": "a",\n"id": "b"}', 'agent.json:3: duplicate key "id"'],
    ['{\n"max_output_bytes": 1.0}', "agent.json:2: 1.0 must be written as a whole number"],
    ['{\n"id": "a",\n}', "agent.json:2"],
    [`${JSON.stringify(MANIFEST)} {}`, "agent.json"],
    [`${"[".repeat(5000)}${"]".repeat(5000)}`, "nested more than 128"],
    [" ".repeat(2 ** 20 + 1), "over the limit"],
    [Buffer.from("\ufeff{}", "utf16le"), "not UTF-8"],
  ])("refuses malformed text (%#)", async (text, named) => {
    expect((await refusal(taskBox({}, { "agent.json": text }))).message).toContain(named);
  });

  test.each(["1h30m", ".5s", "+5s", "24h", "900000µs"])("takes the timeout %s", async (timeout) => {
    expect((await taskBox({ timeout }).run(["task", "validate"])).code).toBe(0);
  });

  test("validate reports a missing executable", async () => {
    expect(await refusal(taskBox({ command: ["no-such-program"] }))).toEqual({
      error: "executable_not_found",
      message: '"no-such-program" is not on PATH',
    });
  });
});

describe.concurrent("a Task's files", () => {
  test("may not leave the workspace, by path or by symlink", async () => {
    for (const fields of [{ instructions: ["../secret"] }, { instructions: ["link"] }, { workdir: ".." }]) {
      const box = taskBox(fields, { "../secret": "x" });
      symlinkSync(box.path("../secret"), box.path("link"));
      expect((await refusal(box, "run")).message).toContain("outside the workspace");
    }
  });

  test("a FIFO is refused, not waited on", async () => {
    const box = taskBox({ instructions: ["fifo"] });
    await box.sh("mkfifo fifo");
    expect((await refusal(box, "run")).message).toContain("not a regular file");
  });

  test("boundaries count toward the context limit, and a huge file is not loaded", async () => {
    const exact = "\n--- AGENTS.md ---\nDo the thing.\n".length;
    await taskBox({ max_context_bytes: exact }).ok(["task", "validate"]);
    expect((await refusal(taskBox({ max_context_bytes: exact - 1 }))).message).toContain("max_context_bytes");
    const box = taskBox();
    truncateSync(box.path("AGENTS.md"), 2 ** 40);
    expect((await refusal(box)).message).toContain("over the limit");
  });
});
