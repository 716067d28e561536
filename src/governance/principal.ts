/** Who is acting. An agent is visible only within its tenant. */
export interface Principal {
  tenantId: string;
  id: string;
}

/** By number, which no change to the environment alters. */
export function systemUser(): string {
  return `uid:${process.getuid?.()}`;
}
