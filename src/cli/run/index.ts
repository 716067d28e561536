import type { Group } from "../command.ts";

export default {
  description: "Execute durable manifests",
  example: "run start brief.agent.yaml",
  commands: {},
} satisfies Group;
