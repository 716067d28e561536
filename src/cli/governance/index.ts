import type { Group } from "../command.ts";

export default {
  description: "Hold agents to budgets and limits",
  example: "governance init coder --budget calls=200",
  commands: {},
} satisfies Group;
