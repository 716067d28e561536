import { RuntimeError } from "../../support/errors.ts";
import type { Evidence } from "./schema.ts";
import { EVIDENCE_TYPES, isBlank, isOneOf, MAX_EVIDENCE_BYTES, MAX_EVIDENCE_RECORDS } from "./vocabulary.ts";

/** Evidence as somebody typed it. */
export type EvidenceInput = Record<keyof Evidence, string>;

function isOversize(text: string): boolean {
  return text.length * 3 > MAX_EVIDENCE_BYTES && Buffer.byteLength(text) > MAX_EVIDENCE_BYTES;
}

function recordFault(record: EvidenceInput): string | undefined {
  if (!isOneOf(EVIDENCE_TYPES, record.type)) return `type "${record.type}" is not one of ${EVIDENCE_TYPES.join(", ")}`;
  if (isBlank(record.reference) || isBlank(record.result)) return "needs a reference and a result that are not blank";
  if (isOversize(record.reference) || isOversize(record.result)) {
    return `has a reference or result of more than ${MAX_EVIDENCE_BYTES} bytes`;
  }
  return undefined;
}

/** What is wrong with adding `records` to a list that holds `existing`, if anything. */
export function evidenceFault(
  subject: string,
  records: readonly EvidenceInput[],
  existing: readonly Evidence[] = [],
): RuntimeError | undefined {
  if (records.length === 0) return new RuntimeError("missing_receipt", `${subject} needs at least one record`);
  const identity = ({ type, reference }: EvidenceInput): string => `${type} "${reference.trim()}"`;
  const seen = new Set(existing.map(identity));
  for (const record of records) {
    const fault = recordFault(record);
    if (fault) return new RuntimeError("missing_receipt", `${subject} ${fault}`);
    const name = identity(record);
    if (seen.has(name)) return new RuntimeError("invalid_goal", `${subject} already has ${name}`);
    if (seen.add(name).size > MAX_EVIDENCE_RECORDS) {
      return new RuntimeError("invalid_goal", `${subject} holds at most ${MAX_EVIDENCE_RECORDS} records`);
    }
  }
  return undefined;
}

export function requireEvidence(subject: string, records: readonly EvidenceInput[], existing?: Evidence[]): Evidence[] {
  const fault = evidenceFault(subject, records, existing);
  if (fault) throw fault;
  return records.map(({ type, reference, result }) => ({ type: type as Evidence["type"], reference, result }));
}
