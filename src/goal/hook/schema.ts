import Type, { type Static } from "typebox";

/** What Claude Code, Codex and Gemini CLI all send to a hook. Each adds fields of its own. */
export const HookEvent = Type.Object({
  hook_event_name: Type.String(),
  session_id: Type.Optional(Type.String()),
  cwd: Type.Optional(Type.String()),
  /** Whether the agent is stopping again after a hook sent it back. */
  stop_hook_active: Type.Optional(Type.Boolean()),
});
export type HookEvent = Static<typeof HookEvent>;
