import { describe, expect, test } from "bun:test";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { ON_POSTGRES, ROOT, sandbox } from "../support/sandbox.ts";

const FIXTURES = `${ROOT}/test/fixtures`;

/** JSON lines, or one indented document. */
function values(text) {
  return text.startsWith("{\n") ? [JSON.parse(text)] : Bun.JSONL.parse(text);
}

describe.concurrent.skipIf(ON_POSTGRES).each(readdirSync(FIXTURES))("what %s stored", (version) => {
  const read = (name) => readFileSync(`${FIXTURES}/${version}/${name}`);
  const restored = () =>
    sandbox({ "../state.db": Bun.gunzipSync(read("state.db.gz")), "goal.json": read("goal.json") });

  test("reads as it did then", async () => {
    const box = restored();
    const recorded = read("printed.txt").toString().split(/^\$ /m).slice(1);
    expect(recorded.length).toBeGreaterThan(0);
    for (const entry of recorded) {
      const [, command, printed] = /^(.*?)\n(.*)$/s.exec(entry);
      expect(values((await box.ok(command.split(" "))).stdout), command).toMatchObject(values(printed));
    }
  });

  test("can be carried on with", async () => {
    const box = restored();
    const exec = (id, mail) => box.sh(`$AR governance exec coder --effect-id ${id} --charge mail=${mail} -- true`);
    expect([(await exec("too-many", 6)).code, (await exec("enough", 5)).code]).toEqual([3, 0]);

    await box.run(["run", "resume", "release"]);
    expect((await box.ok(["run", "events", "release"])).stdout).toContain("approval.resolved");

    cpSync(`${ROOT}/examples/fix-the-bug/project`, box.dir, { recursive: true });
    await box.sh("sed 's/| sort |/| sort -n |/' median.sh > fixed && mv fixed median.sh");
    const { json } = await box.sh("$AR goal check --journal goal.json --revision 3 --item tests");
    expect(json.goal.acceptance[0].status).toBe("complete");
  });
});
