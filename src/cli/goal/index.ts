import type { Group } from "../command.ts";

export default {
  description: "Take long work to a proven end",
  example: "goal drive -- ./my-agent",
  commands: {
    init: () => import("./init.ts"),
    drive: () => import("./drive.ts"),
    status: () => import("./status.ts"),
    next: () => import("./next.ts"),
    hook: () => import("./hook.ts"),
    verify: () => import("./verify.ts"),
    add: () => import("./add.ts"),
    check: () => import("./check.ts"),
    evidence: () => import("./evidence.ts"),
    advance: () => import("./advance.ts"),
    protect: () => import("./protect.ts"),
    list: () => import("./list.ts"),
    history: () => import("./history.ts"),
    restore: () => import("./restore.ts"),
    import: () => import("./import.ts"),
  },
} satisfies Group;
