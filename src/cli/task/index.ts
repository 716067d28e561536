import type { Group } from "../command.ts";

export default {
  description: "Run one bounded command with explicit acceptance",
  example: "task run --manifest agent.json",
  commands: { validate: () => import("./validate.ts"), run: () => import("./run.ts") },
} satisfies Group;
