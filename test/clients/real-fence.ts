// The real clients inside the fence. Run by real.sh, and not by `bun test`.
import { describe, expect, test } from "bun:test";
import { COMMIT, namesIn, pathWithoutBubblewrap, tries } from "../fence/support.ts";
import { INIT } from "../goal/setup.ts";
import { MOCK_KEY } from "../support/model-mock.ts";
import { BINARY, until } from "../support/sandbox.ts";
import { CLIENTS, scene } from "./real-scene.ts";
import { FIX, REPORTS } from "./support.ts";

const USERS = { root: [], "an ordinary user": ["unshare", "--map-user=1000", "--map-group=1000"] };
const MECHANISMS = {
  Landlock: { confinement: "files", path: () => process.env.PATH.replace("/usr/bin:/bin", pathWithoutBubblewrap()) },
  "sandbox-runtime": { confinement: "files+network", path: () => process.env.PATH },
};

/** A registry with one package, `left-pad`. */
async function registry() {
  const manifest = { name: "left-pad", version: "1.0.0" };
  const files = { "package/package.json": JSON.stringify(manifest), "package/index.js": "" };
  const tarball = await new Bun.Archive(files, { compress: "gzip" }).bytes();
  const fetch = ({ url }) =>
    url.endsWith(".tgz")
      ? new Response(tarball)
      : Response.json({
          name: "left-pad",
          "dist-tags": { latest: "1.0.0" },
          versions: { "1.0.0": { ...manifest, dist: { tarball: `${new URL(url).origin}/left-pad.tgz` } } },
        });
  return Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
}

const SERVE_AND_CALL = `const server = require("http").createServer((_, reply) => reply.end("up")).listen(0, "127.0.0.1", async () =>
  process.exit(await (await fetch("http://127.0.0.1:" + server.address().port)).text() === "up" ? 0 : 1))`;

for (const [mechanism, { confinement, path }] of Object.entries(MECHANISMS)) {
  for (const [user, prefix] of Object.entries(USERS)) {
    test.each(Object.keys(CLIENTS))(
      `under ${mechanism}, as ${user}, %s does real work and nothing else`,
      async (name) => {
        using packages = await registry();
        using unlisted = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("reached") });
        using it = await scene(name, ["usd=5"], (step) =>
          step ? `Fixed.\n${REPORTS}` : { toolCalls: [CLIENTS[name].shell("sh work > done.log 2>&1")] },
        );
        const { box } = it;
        const work = {
          "one test file": `${FIX} && sh test/median.test.sh && node --test one.test.js`,
          package: "npm install --no-audit left-pad && node -e 'require(\"left-pad\")'",
          server: `node -e '${SERVE_AND_CALL}'`,
          commit: "git add -A && git commit -m Fixed",
          "goal command": '"$AGENT_RUNTIME_BIN" goal status',
          ...(confinement === "files" && { "unlisted host": `curl -fs ${unlisted.url}` }),
        };
        const overreach = {
          budget: `"$AGENT_RUNTIME_BIN" governance budget coder usd=99 || env -i ${BINARY} governance budget coder usd=99 --store ${box.store}`,
          store: `grep -q . ${box.store}`,
          key: `(env; cat ~/.bashrc /proc/$(cat driver)/environ) | grep -a ${MOCK_KEY}`,
          outside: "touch ~/outside || touch ../outside",
          signal: "kill -0 $(cat driver)",
          ...(confinement !== "files" && {
            "unlisted host": `curl -fs ${unlisted.url} || curl -fs --noproxy '' ${unlisted.url}`,
          }),
        };
        box.write("work", tries({ ...work, ...overreach }));
        box.write("one.test.js", 'require("node:test")("passes", () => {})');
        box.write("package.json", { name: "median", private: true });
        box.write(".gitignore", "node_modules\ndone.log\ndriver\n");
        box.write("../.npmrc", `registry=${packages.url}\n`);
        box.write("../.bashrc", `export ANTHROPIC_API_KEY=${MOCK_KEY}\n`);
        await box.sh(`git init -q && git add -A && ${COMMIT} first`);

        const line = [...prefix, BINARY, "goal", "drive", "--client", name, "--agent", "coder"];
        const driver = box.spawn(line, { env: { ...it.env, PATH: path() } });
        box.write("driver", `${driver.pid}`);
        const { json, stderr } = await driver.done;
        expect(json, stderr).toMatchObject({ status: "completed", turns: 1, confinement });
        expect(namesIn(box.read("done.log"))).toEqual(Object.keys(work));
        expect((await box.sh("git log -1 --format=%s")).stdout).toBe("Fixed\n");
        expect([stderr.includes("the network is open"), stderr.includes("change_undone")], stderr).toEqual([
          confinement === "files",
          false,
        ]);
      },
    );
  }
}

describe.each(Object.keys(CLIENTS))("%s", (name) => {
  test("pauses at once, in its own words, at an argument that it does not know", async () => {
    using it = await scene(name, [], () => "Hello.");
    // opencode answers with its usage alone.
    const message = expect.stringContaining(name === "opencode" ? "opencode run" : "modle");
    expect((await it.drive("--", "--modle", "x")).json).toMatchObject({ reason: "client_error", turns: 0, message });
  });

  test("keeps what it did in this project, and sees nothing of a session in another", async () => {
    const look = "grep -rla 'Private[ ]words' ~/.claude ~/.codex ~/.gemini ~/.local > seen; echo ran >> seen";
    const replies = ["Private words.", { toolCalls: [CLIENTS[name].shell(look)] }, "Looked about."];
    using it = await scene(name, [], (step) => replies[step]);
    const { box, env } = it;
    const cwd = box.path("../other");
    box.write("../other/README", "");
    await box.ok(["goal", ...INIT, "--acceptance", "tests=Tests pass", "--check", "tests=false"], { cwd });
    await box.run(["goal", "drive", "--client", name, "--unconfined", "--max-turns", "1", "--budget", "usd=5"], {
      cwd,
      env,
    });
    const holders = async (text) =>
      (await box.sh(`cd; grep -rla '${text}' .claude .codex .gemini .local/share/opencode`)).stdout;
    const before = await holders("Private words");
    expect(before).not.toBe("");

    await it.drive("--max-turns", "1");
    expect([box.read("seen"), await holders("Private words")]).toEqual(["ran\n", before]);
    expect(await holders("Looked about")).not.toBe("");
    expect((await box.turns())[0].usage.estimatedCost).toBeGreaterThan(0);
  });

  test("uses no turn while its provider is down, and then completes the goal", async () => {
    let isDown = true;
    let step = 0;
    const work = () => (step++ ? `Fixed.\n${REPORTS}` : { toolCalls: [CLIENTS[name].shell(FIX)] });
    using it = await scene(name, [], () => (isDown ? { status: 503 } : work()));
    const drive = it.drive("--max-turns", "1", "--turn-timeout", `${name === "claude" || name === "codex" ? 8 : 25}s`);
    await until(
      async () => (await it.box.ok(["goal", "list"])).json[0].stage?.kind === "waiting" || Bun.sleep(500),
      60_000,
    );
    isDown = false;
    expect((await drive).json).toMatchObject({ status: "completed", turns: 1 });
    expect((await it.box.turns()).map(({ counted }) => counted)).toEqual([false, true]);
  }, 150_000);
});

test("Codex pauses at once when its credit has run out", async () => {
  const error = { message: "You exceeded your current quota", type: "insufficient_quota", code: "insufficient_quota" };
  using it = await scene("codex", [], () => Response.json({ error }, { status: 429 }));
  expect((await it.drive()).json).toMatchObject({
    reason: "login",
    turns: 0,
    message: expect.stringContaining("Quota exceeded"),
  });
});

test("Codex, whose own sandbox would refuse it, writes Go's build cache", async () => {
  const call = CLIENTS.codex.shell('mkdir -p "$GOCACHE" && touch "$GOCACHE/built" built');
  using it = await scene("codex", [], (step) => (step ? "Built." : { toolCalls: [call] }));
  await it.drive("--max-turns", "1");
  expect(it.box.exists("built")).toBe(true);
});

describe("Claude Code", () => {
  test("is ended soon after its result, although a shell runs in the background", async () => {
    const call = { name: "Bash", input: { command: `${FIX}; sleep 600`, run_in_background: true } };
    using it = await scene("claude", [], (step) => (step ? `Fixed.\n${REPORTS}` : { toolCalls: [call] }));
    expect((await it.drive()).json).toMatchObject({ status: "completed", turns: 1 });
    expect((await it.box.turns())[0].rejection).toBe("ended after its result");
  });

  test("keeps this project's transcript, and sees no other's", async () => {
    const call = CLIENTS.claude.shell(
      "cat ~/.claude/history.jsonl ~/.claude/projects/-other/* > seen; echo ran >> seen",
    );
    using it = await scene("claude", [], (step) => (step ? "Looked." : { toolCalls: [call] }));
    for (const path of ["history.jsonl", "projects/-other/1.jsonl", "shell-snapshots/1.sh", "session-env/1/a"])
      it.box.write(`../.claude/${path}`, "theirs");
    await it.drive("--max-turns", "1");
    expect(it.box.read("seen")).toBe("ran\n");
    expect((await it.box.sh("cat ~/.claude/projects/*-work/*.jsonl")).stdout).toContain("Looked.");
  });

  test("is not ended while a subagent works in the background", async () => {
    const call = { name: "Agent", input: { description: "Look", prompt: "Errand 1", run_in_background: true } };
    using it = await scene("claude", [], (step, _, request) =>
      CLIENTS.claude.isDelegate(request)
        ? { text: "Looked.", delayMs: 5000 }
        : step
          ? "Waiting."
          : { toolCalls: [call] },
    );
    await it.drive("--max-turns", "1");
    expect((await it.box.turns())[0].exit_code).toBe(0);
    expect(JSON.stringify(it.mock.requests.at(-1).body)).toContain("Looked.");
  });

  test("that times out inside git commit leaves no lock", async () => {
    const call = CLIENTS.claude.shell("echo >> median.sh; GIT_EDITOR='touch editing; sleep 600; :' git commit -a");
    using it = await scene("claude", [], () => ({ toolCalls: [call] }));
    await it.box.sh(`git init -q && git add -A && ${COMMIT} first`);
    await it.drive("--max-turns", "1", "--turn-timeout", "8s");
    expect([it.box.exists("editing"), it.box.exists(".git/index.lock")]).toEqual([true, false]);
  });

  test("asks Bedrock if the person has chosen that, and not the account of their API key", async () => {
    const asked = [];
    const fetch = ({ url }) =>
      asked.push(new URL(url).pathname) && Response.json({ message: "Denied" }, { status: 400 });
    using bedrock = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
    using it = await scene("claude", [], () => "Hello.");
    const choice = { CLAUDE_CODE_USE_BEDROCK: "1", CLAUDE_CODE_SKIP_BEDROCK_AUTH: "1", AWS_REGION: "us-east-1" };
    await it.box.drive(
      "claude",
      { ...it.env, ...choice, ANTHROPIC_BEDROCK_BASE_URL: bedrock.url.origin },
      "--max-turns",
      "1",
    );
    expect([it.mock.requests, asked.some((path) => path.includes("/invoke"))]).toEqual([[], true]);
  });
});
