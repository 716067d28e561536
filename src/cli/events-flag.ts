import type { Flags } from "./command.ts";

/** `dispatch` acts on it, so a command need only declare it. */
export const eventsFlag = {
  events: { type: "string", valueHint: "file", description: "Append events to this file, one line of JSON each" },
} as const satisfies Flags;
