export const CLIENT_NAMES = ["claude", "codex", "gemini", "opencode"] as const;
export type ClientName = (typeof CLIENT_NAMES)[number];
