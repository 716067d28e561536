// Whether a model's last words will do as a step's output.
import { messageOf } from "../../support/errors.ts";
import { parseJson, unfence } from "../language/values.ts";
import type { PromptStep } from "../manifest/schema.ts";
import { type ModelReply, textOf } from "../models/adapter.ts";

/** `fault` completes the words "the answer". */
export type Verdict = { output: unknown } | { fault: string; truncated?: true };

const MAX_MISMATCHES = 10;

export async function judge({ completionPolicy = {}, outputSchema }: PromptStep, reply: ModelReply): Promise<Verdict> {
  const text = textOf(reply);
  if (reply.finishReason === "length" && completionPolicy.onTruncation !== "accept") {
    return { fault: "was cut off at the output limit", truncated: true };
  }
  if (reply.finishReason === "content-filter") return { fault: "was stopped by the provider's content filter" };
  if (text.trim() === "" && (completionPolicy.requireOutput || outputSchema)) return { fault: "is empty" };
  if (!outputSchema) return { output: text };
  const output = parseJson(unfence(text).content);
  if (output === undefined) return { fault: "is not JSON" };
  const mismatches = await mismatchesOf(outputSchema, output);
  return mismatches ? { fault: `does not match the output schema: ${mismatches}` } : { output };
}

async function mismatchesOf(schema: object, value: unknown): Promise<string | undefined> {
  const { Check, Errors } = await import("typebox/schema");
  if (Check(schema, value)) return undefined;
  const findings = Errors(schema, value)[1].map(({ instancePath, message }) => `${instancePath} ${message}`.trim());
  return [...new Set(findings)].slice(0, MAX_MISMATCHES).join(", ") || "it is not allowed";
}

/** Why nothing could be checked against the schema. */
export async function schemaFaults(schema: Record<string, unknown>): Promise<string[]> {
  const { Compile, Meta } = await import("typebox/schema");
  const drafts: Record<string, object | undefined> = Meta;
  const meta = drafts[String(schema.$schema)] ?? Meta["http://json-schema.org/draft-07/schema#"];
  try {
    const mismatches = await mismatchesOf(meta, schema);
    Compile(schema);
    return mismatches ? [`is not a JSON Schema: ${mismatches}`] : [];
  } catch (error) {
    return [`is not a JSON Schema: ${messageOf(error)}`];
  }
}
