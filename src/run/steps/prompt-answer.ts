// Whether a model's last words will do as a step's output.
import { parseJson, unfence } from "../language/values.ts";
import type { PromptStep } from "../manifest/schema.ts";
import { type ModelReply, textOf } from "../models/adapter.ts";
import { mismatchesOf } from "./output-schema.ts";

/** `fault` completes the words "the answer". */
export type Verdict = { output: unknown } | { fault: string; truncated?: true };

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
