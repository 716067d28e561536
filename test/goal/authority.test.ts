import { Database } from "bun:sqlite";
import { describe, expect, test } from "bun:test";
import { readdirSync, rmSync, statSync } from "node:fs";
import { evidence, goalTools, INIT, JOURNAL, plainGoal } from "./setup.ts";

const STAGED = ".agent-runtime/.goal.json.staged";

async function actions(box, ...flags) {
  return (await box.goal("history", ...flags)).revisions.map(({ revision, action }) => `${revision} ${action}`);
}

function expectConflict({ error, message }) {
  expect(error).toBe("conflict");
  expect(message).toMatch(/goal restore.*goal import/);
}

describe.concurrent("the store is the authority", () => {
  test("it keeps every revision", async () => {
    const box = await plainGoal();
    const first = box.read(JOURNAL);
    await box.goal(...box.addArgs("more"));
    await box.advanceTo("gap_plan");
    expect(await actions(box)).toEqual(["1 init", "2 add", "3 advance"]);
    expect((await box.try("history", "--revision", "1")).stdout).toBe(first);
    expect(await box.goal("list")).toMatchObject([
      { id: "ship", journal: box.path(JOURNAL), revision: 3, phase: "gap_plan" },
    ]);
  });

  test("a successor made elsewhere is adopted", async () => {
    const box = await plainGoal();
    const elsewhere = ["--store", `${box.home}/other.db`];
    await box.goal(...box.addArgs("pulled"), ...elsewhere);
    await box.goal(...box.advanceArgs("orient"), ...elsewhere);
    await box.goal(...box.addArgs("mine", 3));
    expect(await actions(box)).toEqual(["1 init", "3 adopt", "4 add"]);
  });

  test("a journal that was only reformatted is the same journal", async () => {
    const box = await plainGoal();
    const { goal, ...rest } = box.journal();
    box.write(JOURNAL, `\ufeff${JSON.stringify({ goal, ...rest }, null, "\t").replaceAll("\n", "\r\n")}`);
    await box.goal(...box.addArgs("more", 1));
    expect(await actions(box)).toEqual(["1 init", "2 add"]);
  });

  test.each([
    ["reworded", (journal) => Object.assign(journal.goal, { intent: "Do less" })],
    ["renumbered", (journal) => Object.assign(journal, { revision: 9 })],
    ["shortened", (journal) => journal.revision++ && journal.goal.acceptance.pop()],
    [
      "ticked off",
      ({ goal }) =>
        Object.assign(goal.acceptance[0], {
          status: "complete",
          evidence: [{ type: "test", reference: "a", result: "b" }],
        }),
    ],
  ])("a journal that was %s is neither trusted nor overwritten", async (_, change) => {
    const box = await plainGoal();
    await box.goal(...box.addArgs("hard"));
    const good = box.read(JOURNAL);
    box.edit(change);
    const edited = box.read(JOURNAL);
    for (const args of [["status"], ["next"], ["verify"], box.addArgs("more")])
      expectConflict(await box.refused(...args));
    expect(box.read(JOURNAL)).toBe(edited);
    await box.goal("restore");
    expect(box.read(JOURNAL)).toBe(good);
  });

  test("import accepts an edit, and the history says so", async () => {
    const box = await plainGoal();
    box.edit((journal) => Object.assign(journal.goal, { intent: "Ship it well" }));
    await box.goal("import");
    expect((await box.goal(...box.addArgs("more", 1))).goal.intent).toBe("Ship it well");
    expect(await actions(box)).toEqual(["1 init", "1 import", "2 add"]);
  });

  test("an earlier revision can be read, with a note, but not changed", async () => {
    const box = await plainGoal();
    const first = box.read(JOURNAL);
    await box.goal(...box.addArgs("more"));
    box.write(JOURNAL, first);
    const status = await box.try("status");
    expect([status.code, status.stdout]).toEqual([0, first]);
    expect(status.stderr).toContain("earlier revision");
    expectConflict(await box.refused(...box.addArgs("other", 1)));
    expect(box.read(JOURNAL)).toBe(first);
  });

  test("a deleted or broken journal is restored from the store", async () => {
    const box = await plainGoal();
    await box.advanceTo("execute");
    const good = box.read(JOURNAL);
    for (const damage of ["rm -r .agent-runtime", `echo '<<<<<<< HEAD' >> ${JOURNAL}`]) {
      await box.sh(damage);
      expect(await box.refused("status")).toEqual({
        error: "journal_io",
        message: expect.stringContaining("goal restore"),
      });
      await box.goal("restore");
      expect(box.read(JOURNAL)).toBe(good);
    }
  });

  test("init in place of a deleted journal starts a new goal, and the old one can come back", async () => {
    const box = await plainGoal();
    await box.goal(...box.addArgs("more"));
    const old = box.read(JOURNAL);
    rmSync(box.path(JOURNAL));
    expect((await box.goal(...INIT, "--acceptance", "docs=It is documented")).revision).toBe(1);
    const { key } = (await box.goal("list")).find((goal) => !goal.current);
    expect([await actions(box), await actions(box, "--key", key)]).toEqual([["1 init"], ["1 init", "2 add"]]);
    box.write(JOURNAL, old);
    await box.goal(...box.addArgs("again", 2));
    expect(await actions(box)).toEqual(["1 init", "2 add", "3 add"]);
  });
});

describe.concurrent("a write", () => {
  test("that was killed after its commit is finished by the next command", async () => {
    const box = await plainGoal();
    const first = box.read(JOURNAL);
    await box.goal(...box.addArgs("more"));
    box.write(STAGED, box.read(JOURNAL));
    box.write(JOURNAL, first);
    const status = await box.try("status");
    expect([status.json.revision, status.stderr, box.journal().revision]).toEqual([2, "", 2]);
    expect(readdirSync(box.path(".agent-runtime")).sort()).toEqual([".gitignore", "goal.json", "goal.json.lock"]);
  });

  test("that was killed before its commit is dropped", async () => {
    const box = await plainGoal();
    box.write(STAGED, '{"half');
    expect((await box.goal("status")).revision).toBe(1);
    expect(box.exists(STAGED)).toBe(false);
  });

  test("that has just succeeded can be repeated, and changes nothing", async () => {
    const box = await plainGoal();
    for (const args of [
      box.addArgs("more", 1),
      box.advanceArgs("orient"),
      ["evidence", "--revision", "3", "--phase", "orient", ...evidence("a"), ...evidence("b")],
    ]) {
      const first = await box.goal(...args);
      expect(await box.goal(...args)).toEqual(first);
    }
    expect(await box.refused(...box.addArgs("other", 3))).toEqual({
      error: "conflict",
      message: "revision conflict: expected 3, found 5",
    });
    expect((await box.refused(...box.addArgs("more", 1))).error).toBe("conflict");
  });
});

describe.concurrent("a SQLite store", () => {
  async function fileStore() {
    const box = goalTools();
    Object.assign(box.env, { AGENT_RUNTIME_STORE: "", XDG_STATE_HOME: "" });
    await box.goal(...INIT, "--acceptance", "a=b");
    return { box, path: `${box.home}/.local/state/agent-runtime/state.db` };
  }

  test("lies under the state folder, for its owner alone, and refuses to rewrite history", async () => {
    const { path } = await fileStore();
    expect([path, `${path}-wal`].map((file) => statSync(file).mode & 0o777)).toEqual([0o600, 0o600]);
    using database = new Database(path);
    expect(() => database.run("DELETE FROM goal_revisions")).toThrow("append-only");
    expect(() => database.run("UPDATE goal_revisions SET revision = 7")).toThrow("append-only");
  });

  test("from a newer version is refused untouched", async () => {
    const { box, path } = await fileStore();
    const database = new Database(path);
    database.run("PRAGMA user_version = 999");
    database.close();
    const before = await Bun.file(path).bytes();
    expect((await box.refused(...box.addArgs("more"))).error).toBe("store_too_new");
    expect(await Bun.file(path).bytes()).toEqual(before);
  });
});
