import { PHASES } from "../../src/goal/journal/vocabulary.ts";
import { sandbox } from "../support/sandbox.ts";

export const JOURNAL = ".agent-runtime/goal.json";
export const INIT = ["init", "--id", "ship", "--intent", "Ship it"];
export const CLOSURE_FLAGS =
  "--outcome Shipped --cleanup None --no-remaining --next-type issue --next-ref x --next-result y".split(" ");

export function evidence(reference, type = "command") {
  return ["--evidence-type", type, "--evidence-ref", reference, "--evidence-result", "ok"];
}

/** A sandbox with shorthands for goal commands. */
export function goalTools(files = {}) {
  const box = sandbox(files);
  const advanceArgs = (phase) => [
    ...["advance", "--revision", "latest", "--phase", phase, "--summary", `Did ${phase}`],
    ...evidence(phase),
    ...(phase === "closure" ? CLOSURE_FLAGS : []),
  ];
  const tools = {
    ...box,
    try: (...args) => box.run(["goal", ...args]),
    goal: async (...args) => (await box.ok(["goal", ...args])).json,
    /** The error of a command that must fail. */
    async refused(...args) {
      const result = await tools.try(...args);
      if (result.code === 0) throw new Error(`goal ${args.join(" ")} succeeded`);
      return result.error;
    },
    journal: () => JSON.parse(box.read(JOURNAL)),
    edit(change) {
      const journal = tools.journal();
      change(journal);
      box.write(JOURNAL, journal);
    },
    addArgs: (id, revision = "latest") => [
      "add",
      "--revision",
      `${revision}`,
      "--id",
      id,
      "--acceptance",
      `About ${id}`,
    ],
    advanceArgs,
    async advanceTo(target) {
      const from = PHASES.indexOf(tools.journal().goal.current_phase);
      for (const phase of PHASES.slice(from, PHASES.indexOf(target))) await tools.goal(...advanceArgs(phase));
    },
  };
  return tools;
}

/** A goal whose one item, `docs`, has no check. */
export async function plainGoal(files = {}) {
  const box = goalTools(files);
  await box.goal(...INIT, "--acceptance", "docs=It is documented");
  return box;
}

/** A goal whose one item, `tests`, passes once the file `fixed` exists. `check.sh` is protected. */
export async function checkedGoal(...flags) {
  const box = goalTools({ "check.sh": "[ -e fixed ] || { echo 'expected 4, got 5'; exit 1; }\n" });
  await box.goal(
    ...INIT,
    "--acceptance",
    "tests=Tests pass",
    "--check",
    "tests=sh check.sh",
    "--protect",
    "check.sh",
    ...flags,
  );
  return box;
}

export function reportLine(report) {
  return `echo '${JSON.stringify(report)}';`;
}

export const CLOSURE_REPORT = {
  phase: "closure",
  summary: "Done",
  outcome: "Shipped",
  cleanup: "None",
  remaining: [{ kind: "risk", summary: "Untried on ARM" }],
  next: [{ type: "issue", reference: "x", result: "y" }],
};

/** Shell lines that report every phase as finished. */
export const CLAIM_ALL = PHASES.map((phase) =>
  reportLine(phase === "closure" ? CLOSURE_REPORT : { phase, summary: `Did ${phase}` }),
).join(" ");
