import { type Flags, storeFlag } from "../command.ts";
import { eventsFlag } from "../events-flag.ts";

export const taskFlags = {
  manifest: { type: "string", default: "agent.json", valueHint: "file", description: "The Task manifest" },
  workspace: {
    type: "string",
    default: ".",
    valueHint: "dir",
    description: "The folder that the Task's paths stay in",
  },
  ...storeFlag,
  ...eventsFlag,
} as const satisfies Flags;
