import type { Group } from "../command.ts";

export default {
  description: "Take long work to a proven end",
  example: "goal drive -- ./my-agent",
  commands: {},
} satisfies Group;
