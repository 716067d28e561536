export interface Language {
  /** Which of the configuration's `images` runs it. */
  family: "python" | "javascript" | "shell";
  source: string;
  /** Followed by the source file. */
  interpreter: [program: string, ...flags: string[]];
}

const SHELL: Language = { family: "shell", source: "main.sh", interpreter: ["sh"] };

export const LANGUAGES = new Map<string, Language>([
  ["python", { family: "python", source: "main.py", interpreter: ["python3"] }],
  ["javascript", { family: "javascript", source: "main.js", interpreter: ["bun", "--no-install"] }],
  ["typescript", { family: "javascript", source: "main.ts", interpreter: ["bun", "--no-install"] }],
  ["shell", SHELL],
  ["sh", SHELL],
  ["bash", { ...SHELL, interpreter: ["bash"] }],
]);

export type Images = Partial<Record<Language["family"], string>>;

const DEFAULT_IMAGES = { python: "python:3.12-slim", shell: "python:3.12-slim", javascript: "oven/bun:1-slim" };

export function imageFor({ family }: Language, images?: Images): string {
  return images?.[family] ?? DEFAULT_IMAGES[family];
}
