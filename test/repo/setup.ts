import { sandbox } from "../support/sandbox.ts";

export const CONTRACT = "governance/main-v1alpha1.json";
export const WORKFLOW = ".github/workflows/ci.yml";

export function check(context, job = context, more = {}) {
  return { context, integration_id: 7, producer: { kind: "workflow", path: WORKFLOW, job, ...more } };
}

/** A contract that the Go checker accepts too. */
export function contract({ policy, repository, ...others } = {}) {
  return {
    schema_version: "v1alpha1",
    repository: { owner: "example", name: "widget", default_branch: "main", allow_auto_merge: true, ...repository },
    policy: {
      name: "Protect <main>",
      enforcement: "active",
      target: "branch",
      include: ["~DEFAULT_BRANCH"],
      exclude: [],
      bypass_actors: [],
      required_deployments: [],
      strict: true,
      require_pull_request: true,
      required_approvals: 0,
      require_code_owner_review: false,
      require_last_push_approval: false,
      require_review_thread_resolution: false,
      require_merge_queue: false,
      allowed_merge_methods: ["merge"],
      ...policy,
    },
    required_effective_rules: ["deletion", "non_fast_forward", "required_signatures"],
    required_checks: [
      check("test (linux)", "test", { matrix_os: "linux" }),
      check("test (mac)", "test", { matrix_os: "mac" }),
      check("lint"),
      { context: "Analyze", integration_id: 7, producer: { kind: "github_managed_codeql", workflow_id: 42 } },
    ],
    ...others,
  };
}

export const workflow = `name: CI
on:
  pull_request:
  push:
    branches: [main]
jobs:
  test:
    strategy:
      matrix:
        os: [linux, mac]
  lint:
    runs-on: linux
`;

/** What the forge would say of a repository that has `ruleset`. */
export function snapshot(ruleset, { repository, required_checks, required_effective_rules }) {
  const origin = { source_type: "Repository", source: `${repository.owner}/${repository.name}` };
  return structuredClone({
    repository,
    rulesets: [{ id: 1, ...origin, ...ruleset }],
    available_checks: required_checks.map(({ context, integration_id }) => ({ context, integration_id })),
    workflows: [{ id: 42, name: "CodeQL", path: "dynamic/github-code-scanning/codeql", state: "active" }],
    effective_rules: required_effective_rules.map((type) => ({ type, ...origin })),
  });
}

export function repoBox(files = {}) {
  return sandbox({ [CONTRACT]: contract(), [WORKFLOW]: workflow, ...files });
}
