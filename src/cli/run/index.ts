import type { Group } from "../command.ts";

export default {
  description: "Execute durable manifests",
  example: "run start examples/runs/approval.agent.yaml",
  commands: {
    start: () => import("./start.ts"),
    validate: () => import("./validate.ts"),
    resume: () => import("./resume.ts"),
    status: () => import("./status.ts"),
    result: () => import("./result.ts"),
    events: () => import("./events.ts"),
    list: () => import("./list.ts"),
    cancel: () => import("./cancel.ts"),
    approve: async () => ({ default: (await import("./answer.ts")).approve }),
    reject: async () => ({ default: (await import("./answer.ts")).reject }),
    resolve: () => import("./resolve.ts"),
    prune: () => import("./prune.ts"),
    submit: () => import("./submit.ts"),
    worker: () => import("./worker.ts"),
  },
  fallback: (word) => (/[./]|^-/.test(word) ? "start" : undefined),
} satisfies Group;
