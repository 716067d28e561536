import type { Group } from "../command.ts";
import { orOnServer } from "./server-flag.ts";

export default {
  description: "Execute durable manifests",
  example: "run start examples/runs/approval.agent.yaml",
  commands: {
    start: orOnServer("start", () => import("./start.ts")),
    validate: () => import("./validate.ts"),
    resume: orOnServer("resume", () => import("./resume.ts")),
    status: orOnServer("status", () => import("./status.ts")),
    result: orOnServer("result", () => import("./result.ts")),
    events: orOnServer("events", () => import("./events.ts")),
    list: orOnServer("list", () => import("./list.ts")),
    cancel: orOnServer("cancel", () => import("./cancel.ts")),
    approve: orOnServer("approve", async () => ({ default: (await import("./answer.ts")).approve })),
    reject: orOnServer("reject", async () => ({ default: (await import("./answer.ts")).reject })),
    resolve: () => import("./resolve.ts"),
    prune: () => import("./prune.ts"),
    submit: orOnServer("submit", () => import("./submit.ts")),
    worker: () => import("./worker.ts"),
  },
  fallback: (word) => (/[./]|^-/.test(word) ? "start" : undefined),
} satisfies Group;
