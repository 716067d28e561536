import { type Flags, storeFlag } from "../command.ts";

export const taskFlags = {
  manifest: { type: "string", default: "agent.json", valueHint: "file", description: "The Task manifest" },
  workspace: {
    type: "string",
    default: ".",
    valueHint: "dir",
    description: "The folder that the Task's paths stay in",
  },
  ...storeFlag,
} as const satisfies Flags;
