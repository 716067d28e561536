import { describe, expect, test } from "bun:test";
import { ROOT } from "../support/sandbox.ts";
import { CONTRACT, check, contract, repoBox, snapshot, WORKFLOW, workflow } from "./setup.ts";

const REPO = ["governance", "repo"];

describe.concurrent("governance repo", () => {
  test("accepts the Go checker's files in their default places", async () => {
    const box = repoBox();
    const { json } = await box.ok(REPO);
    expect(json).toMatchObject({ valid: true, workflows: [WORKFLOW] });
    expect(json.checks).toEqual(["test (linux)", "test (mac)", "lint", "Analyze"]);
    expect((await box.onTerminal(REPO).done).screen).toContain("governance contract valid:");
  });

  test("this repository's workflow reports every check that its contract requires", async () => {
    const { json } = await repoBox().ok([...REPO, "--contract", ".github/governance.json"], { cwd: ROOT });
    expect(json.workflows).toEqual([WORKFLOW]);
  });

  test("prints the ruleset in the Go checker's layout", async () => {
    const { stdout } = await repoBox().ok([...REPO, "--print-ruleset"]);
    const pullRequest = {
      allowed_merge_methods: ["merge"],
      dismiss_stale_reviews_on_push: false,
      require_code_owner_review: false,
      require_last_push_approval: false,
      required_approving_review_count: 0,
      required_review_thread_resolution: false,
    };
    const statusChecks = {
      do_not_enforce_on_create: false,
      required_status_checks: contract().required_checks.map(({ context }) => ({ context, integration_id: 7 })),
      strict_required_status_checks_policy: true,
    };
    const expected = {
      name: "NAME",
      target: "branch",
      enforcement: "active",
      bypass_actors: [],
      conditions: { ref_name: { include: ["~DEFAULT_BRANCH"], exclude: [] } },
      rules: [
        { type: "pull_request", parameters: pullRequest },
        { type: "required_status_checks", parameters: statusChecks },
      ],
    };
    expect(stdout).toBe(`${JSON.stringify(expected, null, 2).replace("NAME", "Protect \\u003cmain\\u003e")}\n`);
  });

  test("takes another branch, reviews, squashing, a queue and checks from several places", async () => {
    const policy = contract({
      repository: { default_branch: "trunk", allow_auto_merge: false },
      policy: {
        include: ["~DEFAULT_BRANCH", "refs/heads/release/*"],
        bypass_actors: [{ actor_type: "Team", actor_id: 3, bypass_mode: "pull_request" }],
        required_deployments: ["staging"],
        required_approvals: 2,
        require_merge_queue: true,
        allowed_merge_methods: ["squash"],
      },
      required_checks: [
        check("build"),
        check("docs", "docs", { path: ".github/workflows/docs.yaml" }),
        { context: "coverage", integration_id: 9, producer: { kind: "external" } },
      ],
    });
    const on = "on: [pull_request, push, merge_group]\n";
    const box = repoBox({
      [CONTRACT]: policy,
      [WORKFLOW]: `${on}jobs: {build: {}}`,
      ".github/workflows/docs.yaml": `${on}jobs: {docs: {}}`,
      "draft/docs.yaml": `${on}jobs: {dcos: {}}`,
    });
    const ruleset = (await box.ok([...REPO, "--print-ruleset"])).json;
    expect(ruleset.rules).toMatchObject([
      { parameters: { required_approving_review_count: 2, allowed_merge_methods: ["squash"] } },
      { type: "required_status_checks" },
      { parameters: { required_deployment_environments: ["staging"] } },
      { type: "merge_queue", parameters: { merge_method: "SQUASH" } },
    ]);
    box.write("live.json", snapshot(ruleset, policy));
    await box.ok([...REPO, "--snapshot", "live.json"]);
    const draft = await box.run([...REPO, "--workflow", "draft/docs.yaml"]);
    expect(draft.error.message).toEndWith('draft/docs.yaml:2: jobs: has no job "docs" (did you mean "dcos"?)');
    expect((await box.run([...REPO, "--workflow", "other.yml"])).code).toBe(2);
  });

  test("reports the violations of all three files at once, each with its line", async () => {
    const box = repoBox();
    const live = snapshot((await box.ok([...REPO, "--print-ruleset"])).json, contract());
    live.workflows[0].state = "disabled_manually";
    box.write("live.json", live);
    box.write(CONTRACT, contract({ required_checks: [...contract().required_checks, check("lint")] }));
    box.write("draft.yml", workflow.replace("pull_request:", "pull_request: {branches: [dev]}").replace(", mac", ""));
    const args = [...REPO, "--workflow=draft.yml", "--snapshot=live.json", "--print-ruleset"];
    const { code, stdout, error } = await box.run(args);
    expect([code, stdout, error.error]).toEqual([1, "", "invalid_contract"]);
    expect(error.message.split("; ")).toEqual([
      expect.stringMatching(
        /^governance contract invalid: \S+json:\d+: required_checks\[4\].context: is required twice/,
      ),
      expect.stringContaining("draft.yml:3: on.pull_request.branches: leaves out the protected branch main"),
      'draft.yml:7: jobs.test: never reports "test (mac)": it has no run with os mac',
      expect.stringMatching(/^live.json:\d+: workflows\[0\].state: is "disabled_manually", not "active"/),
    ]);
    expect((await box.onTerminal(args).done).screen.trim().split("\n")).toHaveLength(4);
  });

  test("a BOM, CRLF and YAML anchors change nothing", async () => {
    const saved = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
    const anchored = workflow.replace("[linux, mac]", "[&first linux, mac]").replace("on: linux", "on: *first");
    await repoBox({ [CONTRACT]: saved(JSON.stringify(contract(), null, 2)), [WORKFLOW]: saved(anchored) }).ok(REPO);
  });

  test.each([
    [{ [CONTRACT]: contract({ policy: { strcit: true } }) }, 'policy.strcit: unknown key (did you mean "strict"?)'],
    [{ [CONTRACT]: contract({ policy: { include: ["main"] } }) }, 'starts with "refs/heads/"'],
    [{ [CONTRACT]: contract({ required_checks: [check(" lint")] }) }, "no space at either end"],
    [
      { [CONTRACT]: contract({ required_checks: [check("a", "a", { path: ".github/workflows/a.yml" })] }) },
      "not exist",
    ],
    [{ [WORKFLOW]: `${workflow}---\n${workflow}` }, "one document"],
    [{ [WORKFLOW]: `${workflow}  lint: {}\n` }, 'duplicate key "lint"'],
    [{ [WORKFLOW]: "on: push\n" }, "jobs: is required"],
  ])("refuses a malformed file (%#)", async (files, message) => {
    const { code, error } = await repoBox(files).run(REPO);
    expect(code).toBe(1);
    expect(error.message).toContain(message);
  });
});
