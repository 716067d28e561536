export const PHASES = [
  "orient",
  "gap_plan",
  "execute",
  "reconcile",
  "self_review",
  "completeness_omission_audit",
  "verify",
  "closure",
] as const;
export type Phase = (typeof PHASES)[number];

/** Leaving one of these needs every check to pass at that moment. */
export const GATED_PHASES: readonly Phase[] = ["execute", "verify", "closure"];

export const EVIDENCE_TYPES = ["command", "file", "link", "commit", "test", "issue"] as const;
export const REMAINING_KINDS = ["debt", "risk"] as const;

export const MAX_EVIDENCE_RECORDS = 64;
export const MAX_EVIDENCE_BYTES = 2048;
export const DEFAULT_CHECK_TIMEOUT = "10m";

export function isOneOf<T extends string>(values: readonly T[], text: string): text is T {
  return values.includes(text as T);
}

export function isBlank(text: string): boolean {
  return !/[^\s\u0085]/.test(text);
}
