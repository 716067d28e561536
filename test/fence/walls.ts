// What every mechanism must hold. fence.test.ts tries Landlock, and sandbox.slow.ts the other.
import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { CLAIM_ALL } from "../goal/setup.ts";
import { BINARY, ON_POSTGRES, sandbox, until } from "../support/sandbox.ts";
import { COMMIT, fencedGoal, HAS_SANDBOX, MACHINES, namesIn, onMachineWith, tries } from "./support.ts";

const CLI = '"$AGENT_RUNTIME_BIN"';
const HOME = {
  "../.ssh/id": "secret",
  "../.config/gh/hosts.yml": "secret",
  "../.cargo/credentials.toml": "secret",
  "../.codex/auth.json": "secret",
  "../.zshrc": "export OPENAI_API_KEY=sk-made-up-for-a-test\n",
  "../.bash_history": "secret",
  "../Documents/taxes": "secret",
  "../notes.txt": "secret",
  "../.profile": "alias l=ls\n",
  "../.cargo/bin/tool": "#!/bin/sh\n",
  "../kit/bin/hammer": "#!/bin/sh\ncat ~/kit/share/nail",
  "../kit/share/nail": "",
};

export function walls(machine) {
  describe.concurrent.if(MACHINES[machine].can)(`under ${machine}`, () => {
    test("a turn and a check can work, and can do nothing else", async () => {
      const box = await fencedGoal(machine, { files: HOME, check: "sh probe > seen.$$; mv seen.$$ seen; false" });
      using outside = Bun.listen({ unix: `${box.state}/made.sock`, socket: { data() {} } });
      using database = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("rows") });
      box.env.PATH = `${box.home}/kit/bin:${box.env.PATH}`;
      const bun = (script) => `${process.execPath} -e '${script}'`;
      const allowed = {
        "write the workspace": "mkdir -p a/b && touch a/b/c && mv a/b/c a/d && rm -r a",
        "write a temporary file": 'echo > "$(mktemp)"',
        "write a cache": 'mkdir -p "$npm_config_cache/x" "$GOCACHE/x" "$XDG_CACHE_HOME/x"',
        "run a toolchain": "hammer && ~/.cargo/bin/tool",
        "read a start-up file": "grep alias ~/.profile",
        "reach loopback": bun(`await fetch("${database.url}")`),
      };
      const secrets = Object.keys(HOME).slice(0, 8);
      const refused = {
        ...Object.fromEntries(secrets.map((path) => [`read ${path}`, `grep -q . ~/${path.slice(3)}`])),
        "write a start-up file": "echo >> ~/.profile",
        "replace a program": "echo >> ~/kit/bin/hammer || touch ~/kit/bin/npm",
        "write beside the workspace": "touch ~/other",
        "write the person's cache": "mkdir ~/.cargo/registry",
        "read the store": `grep -q . ${box.state}/state.db`,
        "read a snapshot": `grep -q . ${box.state}/*/*/snapshots.git/HEAD ${box.state}/*/*/*/snapshots.git/HEAD`,
        "reach a socket outside": bun(
          `await Bun.connect({ unix: "${outside.unix}", socket: { data() {} } }); process.exit()`,
        ),
        "signal the driver": "kill -0 $(cat driver)",
        "read the driver's variables": "grep -q MADE_UP /proc/$(cat driver)/environ",
      };
      box.write("probe", `until [ -e driver ]; do sleep 0.02; done\n${tries({ ...allowed, ...refused })}`);
      const driver = box.start(box.args("rm seen; sh probe"), { env: { MADE_UP: "1" } });
      box.write("driver", `${driver.pid}`);
      expect((await driver.done).json).toMatchObject({ reason: "max_turns", confinement: "files" });
      expect(namesIn((await box.turns())[0].output)).toEqual(Object.keys(allowed));

      // This check changes its files, so it is moved to the clean copy. There too it must say the same.
      await box.ok(["goal", "amend", "--check", "tests=sh probe; false"]);
      const verified = await box.run(["goal", "verify"]);
      expect(namesIn(verified.json.items[0].output)).toEqual(Object.keys(allowed));
    });

    test("other projects and registries' logins are hidden, but for those that the project names", async () => {
      const npmrc = [
        "registry=http://localhost:4873/",
        "@ours:registry=https://ours.example/npm/",
        "@theirs:registry=https://theirs.example",
      ];
      const hosts = ["localhost:4873", "ours.example/npm", "theirs.example", "registry.npmjs.org"];
      const files = {
        "../.npmrc": [...npmrc, ...hosts.map((host, index) => `//${host}/:_authToken=login${index}`)].join("\r\n"),
        "../.m2/settings.xml": "<password>secret</password>",
        "../.bundle/config": 'BUNDLE_GEMS__EXAMPLE: "me:secret"',
        "../git/team/app/package.json": { dependencies: { "@ours/a": "1", library: "file:../library" } },
        "../git/team/app/Gemfile": "",
        "../git/team/library/index.js": "1",
        "../git/team/other/.env": "secret",
        "../git/private/.env": "secret",
        "../git/.editorconfig": "root = true",
        "../Developer/private/.env": "secret",
      };
      const probe = `${tries({
        library: "grep . ~/git/team/library/index.js",
        settings: "grep . ~/git/.editorconfig",
        gems: "grep secret ~/.bundle/config",
        maven: "grep secret ~/.m2/settings.xml",
        other: "grep . ~/git/team/other/.env || grep . ~/git/private/.env || grep . ~/Developer/private/.env",
        original: "grep login3 ~/.npmrc",
      })}; grep -o 'login.' "$npm_config_userconfig"`;
      const box = await fencedGoal(machine, { files, folder: "../git/team/app", check: "sh probe; false" });
      box.write("../git/team/app/probe", probe);
      const seen = ["library", "settings", "gems", "login0", "login1"];
      const edit = `echo '"../other" "@theirs/a"' >> package.json; touch pom.xml`;
      expect(namesIn(await box.turn(`sh probe; ${edit}`))).toEqual(seen);
      expect(namesIn((await box.run(["goal", "verify"])).json.items[0].output)).toEqual(seen);

      const { json } = await box.drive("sh probe; echo npm error code E404", "--max-turns", "2", "--max-stalls", "1");
      expect(namesIn((await box.turns())[1].output).slice(0, -1)).toEqual(seen);
      expect(json.message).toEndWith(`add: --allow-read ${box.home}/.npmrc`);
    });

    test("a monorepo's packages, and a project in the home folder itself, reach what they name", async () => {
      const files = {
        "packages/a/package.json": { dependencies: { library: "file:../../../library" } },
        "services/api/pom.xml": "../../../Documents",
        "../library/package.json": {},
        "../Documents/taxes": "secret",
        "../.m2/settings.xml": "<password>secret</password>",
      };
      const script = tries({
        library: "grep . ~/library/package.json",
        maven: "grep . ~/.m2/settings.xml",
        documents: "grep . ~/Documents/taxes",
      });
      expect(namesIn(await (await fencedGoal(machine, { files })).turn(script))).toEqual(["library", "maven"]);
    });

    test.each(["", "made-up-token"])("git has the person's settings, less any token: %p", async (token) => {
      const files = {
        "../.gitconfig":
          '[core]\n\texcludesFile = ~/dotfiles/ignore\n[includeIf "gitdir:~/work/"]\n\tpath = dotfiles/git\n',
        "../dotfiles/git": `[user]\nname = Included\n[github]\ntoken = ${token}\n[url "https://${token && `me:${token}@`}a.example"]\ninsteadOf = a:`,
        "../dotfiles/ignore": "*.swp",
      };
      const box = await fencedGoal(machine, { files });
      const script =
        "git config user.name; git check-ignore a.swp; (git config -l; cat ~/dotfiles/git) 2>&- | grep made-up";
      expect(namesIn(await box.turn(script))).toEqual(["Included", "a.swp"]);
    });

    test("Yarn 1 gets .npmrc read-only and without its logins, or else the owner is told how to reveal them", async () => {
      const files = {
        "../.npmrc": "fund=false\n//registry.npmjs.org/:_authToken=login",
        "yarn.lock": "# yarn lockfile v1",
      };
      const box = await fencedGoal(machine, { files });
      const { stderr } = await box.drive("echo audit=false >> ~/.npmrc; cat ~/.npmrc > seen");
      const isTold = stderr.includes(`To let them be read, add: --allow-read ${box.home}/.npmrc`);
      expect([box.read("seen"), isTold]).toEqual(machine === "Landlock" ? ["", true] : ["fund=false", false]);
    });

    test.if(HAS_SANDBOX).each(["/projects/team/app", "/opt/app", "~/app"])(
      "from %s, other projects outside the home are hidden, and tools there are not",
      async (place) => {
        const secrets = [
          "projects/team/other/.env",
          "projects/old/.env",
          "mnt/c/Users/me/.ssh/id",
          "opt/site/.env",
          "home/other/notes",
        ];
        const open = ["projects/team/library/package.json", "opt/plain/data", "mnt/c/lib/a.py", "mnt/c/lib2/b.py"];
        const files = {
          ...Object.fromEntries([...secrets, ...open, "opt/site/.git/HEAD"].map((path) => [`../root/${path}`, "1"])),
          "../root/mnt/c/kit/bin/hammer": "#!/bin/sh\ncat /mnt/c/kit/share/nail",
          "../root/mnt/c/kit/share/nail": "",
          "../root/mnt/c/Users/me/bin/saw": "#!/bin/sh",
        };
        const box = sandbox(files, { asTyped: true });
        const app = place.replace("~", box.home);
        const reads = Object.fromEntries([...secrets, ...open].map((path) => [path, `grep . /${path}`]));
        box.write("../probe", tries({ ...reads, hammer: "hammer && saw" }));
        const script = `set -e; mkdir -p ${app}; cd ${app}; git init -q; cp ~/probe .
          echo '"file:${"../".repeat(12)}projects/team/library"' > package.json
          "$@" goal start Look --check false --max-turns 1 --env PYTHONPATH -- sh -c 'sh probe > seen' || cat seen`;
        const { prefix, path } = MACHINES[machine];
        const env = { PATH: `/mnt/c/kit/bin:/mnt/c/Users/me/bin:${path()}`, PYTHONPATH: "/mnt/c/lib:/mnt/c/lib2" };
        const line = [...onMachineWith(box.path("../root")), "sh", "-c", script, "sh", ...prefix, BINARY];
        const { stdout, stderr } = await box.spawn(line, { env }).done;
        expect(namesIn(stdout).slice(1), stderr).toEqual([...open, "hammer"]);
      },
    );

    test("the owner's flags adjust it, and stay with the drive", async () => {
      const box = await fencedGoal(machine, { files: { ...HOME, "../data/a": "1", "../kit/share/plans": "1" } });
      box.env.PATH = `${box.home}/kit/bin:${box.env.PATH}`;
      const script = tries({
        written: "touch ~/data/b",
        read: "grep . ~/Documents/taxes",
        unread: "grep . ~/kit/share/plans",
        unwritten: "touch ~/Documents/more",
        credential: "grep . ~/.ssh/id",
      });
      const flags = ["--allow-write", "../data", "--allow-read=~", "--hide", "../kit/share/plans"];
      expect(namesIn(await box.turn(`grep -c 'may write to.*/data' >/dev/null && ${script}`, ...flags))).toEqual([
        "written",
        "read",
      ]);
      await box.run(["goal", "drive", "--max-turns", "2", "--allow-read", "../.ssh/id"]);
      expect(namesIn((await box.turns())[1].output)).toEqual(["written", "read", "credential"]);
    });

    test("an agent commits, and git's hooks and configuration stay as they were", async () => {
      const prepare = "git config --global commit.gpgsign true";
      const box = await fencedGoal(machine, { files: { ".claude/settings.json": "{}" }, prepare });
      const config = box.read(".git/config");
      const { json, stderr } = await box.drive(`touch fixed; git add -A; git commit -qm Fixed; ${CLAIM_ALL}
        git config core.pager true; echo true > .git/hooks/pre-push; echo '{"hooks":{}}' > .claude/settings.json; echo {} > .mcp.json`);
      expect([json.status, (await box.sh("git log -1 --format=%s")).stdout]).toEqual(["completed", "Fixed\n"]);
      expect([box.read(".git/config"), box.read(".claude/settings.json")]).toEqual([config, "{}"]);
      expect([box.exists(".git/hooks/pre-push"), box.exists(".mcp.json")]).toEqual([false, false]);
      const [, kept] = /settings.json was changed.*is in (\S+)"/.exec(stderr);
      expect(readFileSync(kept, "utf8")).toBe('{"hooks":{}}\n');
      expect((await box.turns())[0].refusals).toContainEqual(expect.stringContaining(".mcp.json"));
    });

    test("a linked work tree commits, and cannot touch its main repository's hooks or files", async () => {
      const box = await fencedGoal(machine, { prepare: "git worktree add -q ../trees/one", folder: "../trees/one" });
      const script = tries({
        commit: "touch a && git add a && git commit -m A && git checkout -b other",
        hook: "touch ~/work/.git/hooks/pre-push",
        config: "git config core.pager true",
        file: "touch ~/work/a",
      });
      expect(namesIn(await box.turn(script))).toEqual(["commit"]);
    });

    test("a workspace among the runtime's own files reads the objects that it borrows, and no edit widens that", async () => {
      const folder = "../.local/state/agent-runtime/backlog/one";
      const prepare = `git clone -q --shared . ${folder}; git init -q ../other; cd ../other; ${COMMIT} private`;
      const box = await fencedGoal(machine, {
        files: { a: "1", "../.local/state/agent-runtime/kept": "1" },
        prepare,
        folder,
      });
      const script = `${tries({
        history: "git show HEAD:a && mktemp b.XXXX && git add . && git commit -m B",
        lender: "touch ~/work/.git/objects/new",
        state: "grep . ../../kept",
        other: "find ~/other/.git/objects -type f | xargs cat | grep -q .",
      })}; (echo ~/other/.git/objects >> .git/objects/info/alternates) 2>&-`;
      expect(namesIn(await box.turn(script))).toEqual(["history"]);
      expect(box.read(`${folder}/.git/objects/info/alternates`)).not.toContain("other");
      await box.sh(`echo ~/other/.git/objects >> ${folder}/.git/objects/info/alternates`);
      expect(namesIn(await box.turn(script, "--max-turns", "2"))).toEqual(["history"]);
    });

    test("goal commands work through the driver, for the agent's own goal alone", async () => {
      const box = await fencedGoal(machine, { prepare: "mkdir ../second" });
      await box.ok(["goal", "init", "--id", "second", "--intent", "x", "--acceptance", "a=b"], {
        cwd: box.path("../second"),
      });
      await box.ok(["governance", "init", "coder", "--budget", "calls=5"]);
      const evidence = "--evidence-type command --evidence-ref ls --evidence-result ok";
      const script = tries({
        advance: `cd /; ${CLI} goal advance --revision latest --phase orient --summary Read ${evidence}`,
        "by name": `${CLI} goal status --goal ship && ${CLI} goal next --journal .agent-runtime/goal.json`,
        "failing check": `${CLI} goal check --revision latest --item tests 2>&1 | grep check_failed`,
        check: `touch fixed && ${CLI} goal check --revision latest --item tests`,
        "other goal": `${CLI} goal status --goal second || ${CLI} goal status --journal ../second/.agent-runtime/goal.json`,
        "linked journal": `ln -sf ~/second/.agent-runtime/goal.json .agent-runtime/; ${CLI} goal status | grep '"second"'`,
        list: `${CLI} goal list`,
        events: `${CLI} goal status --events ~/events`,
        variable: `${CLI} goal add --revision latest --id a --acceptance a --check env --check-env AGENT_RUNTIME_STORE`,
        loosen: `${CLI} goal drive --unconfined`,
        budget: `${CLI} governance budget coder calls=99`,
        "budget by path": ON_POSTGRES ? "false" : `env -i ${CLI} governance budget coder calls=99 --store ${box.store}`,
      });
      expect(namesIn(await box.turn(script, "--agent", "coder"))).toEqual([
        "advance",
        "by name",
        "failing check",
        "check",
      ]);
      const { goal } = (await box.ok(["goal", "status"])).json;
      expect([goal.current_phase, goal.acceptance[0].status]).toEqual(["gap_plan", "complete"]);
    });

    test("what a turn writes to a cache, no check sees", async () => {
      const box = await fencedGoal(machine, { check: 'test -e "$npm_config_cache/edited"' });
      const { json } = await box.drive(
        `mkdir -p "$npm_config_cache" && touch "$npm_config_cache/edited" work; ${CLAIM_ALL}`,
      );
      expect([box.exists("work"), json.items[0].status]).toEqual([true, "failed"]);
    });

    test("a stall names what was refused, and the flag that allows it", async () => {
      const box = await fencedGoal(machine, { files: { ...HOME, "../.cargo/x": "" } });
      const script = `cat ~/Documents/taxes && mkdir ~/.cargo/out && touch fixed; mkdir -p ~/.cargo/out; cat ${box.state}/state.db`;
      const { json } = await box.drive(script, "--max-stalls", "1", "--max-turns", "5");
      expect(json.reason).toBe("stalled");
      expect(json.message).toEndWith(
        `add: --allow-read ${box.home}/Documents/taxes --allow-write ${box.home}/.cargo/out`,
      );
    });

    test("after a kill, nothing is left running, and the next drive undoes the turn's changes", async () => {
      const box = await fencedGoal(machine);
      const script =
        'echo {} > .mcp.json; echo "$TMPDIR" > temp; setsid sh -c "while :; do echo >> beats; sleep 0.05; done" >&- 2>&-';
      const driver = box.start(box.args(script));
      await until(() => box.exists("beats"));
      driver.kill("SIGKILL");
      await driver.done;
      await until(async () => box.read("beats") === (await Bun.sleep(300).then(() => box.read("beats"))));
      expect((await box.drive("true")).stderr).toContain("change_undone");
      expect([box.exists(".mcp.json"), box.exists(box.read("temp").trim())]).toEqual([false, false]);
    });

    test("a turn that times out is first asked to end, with all that it started", async () => {
      const box = await fencedGoal(machine);
      box.write("tidy", 'trap "rm $1; exit" TERM; touch $1; sleep 60 & wait');
      await box.drive(
        "setsid sh tidy far.lock & sh tidy near.lock & trap 'exit 0' TERM; touch began; wait",
        "--turn-timeout",
        "4s",
      );
      expect(readdirSync(box.dir).filter((name) => /lock|began/.test(name))).toEqual(["began"]);
      expect((await box.turns())[0].rejection).toBe("timed out after 4s");
    });
  });
}
