import { RuntimeError } from "./errors.ts";

export const MAX_NESTING = 128;

type Named = { name: string; code: string };

export function tooDeep({ name, code }: Named): RuntimeError {
  return new RuntimeError(code, `${name} is nested more than ${MAX_NESTING} levels deep`);
}

/** Counts the keys at every level, and refuses nesting past the limit, which covers cycles too. */
export function countKeys(value: unknown, source: Named, depth = 1): number {
  if (typeof value !== "object" || value === null) return 0;
  if (depth > MAX_NESTING) throw tooDeep(source);
  const members = Object.values(value);
  let count = Array.isArray(value) ? 0 : members.length;
  for (const member of members) count += countKeys(member, source, depth + 1);
  return count;
}
