import type { Group } from "../command.ts";

export default {
  description: "Hold agents to budgets and limits",
  example: "governance init coder --budget calls=200",
  commands: {
    init: () => import("./init.ts"),
    status: () => import("./status.ts"),
    budget: () => import("./budget.ts"),
    suspend: () => import("./suspend.ts"),
    activate: () => import("./activate.ts"),
    exec: () => import("./exec.ts"),
    meter: () => import("./meter.ts"),
    effects: () => import("./effects.ts"),
    reconcile: () => import("./reconcile.ts"),
    history: () => import("./history.ts"),
    apply: () => import("./apply.ts"),
    token: () => import("./token.ts"),
    repo: () => import("./repo.ts"),
    provenance: () => import("./provenance.ts"),
  },
} satisfies Group;
