import type { Group } from "./command.ts";

export const root: Group = {
  description: "Leave AI agents running: proven goals, hard caps, crash-safe runs",
  example: "goal drive -- ./my-agent",
  commands: {
    task: () => import("./task/index.ts"),
    goal: () => import("./goal/index.ts"),
    governance: () => import("./governance/index.ts"),
    run: () => import("./run/index.ts"),
    serve: () => import("./serve.ts"),
    store: () => import("./store/index.ts"),
    version: () => import("./version.ts"),
    completion: async () => ({ default: (await import("./completion/index.ts")).completionOf(root) }),
  },
};
