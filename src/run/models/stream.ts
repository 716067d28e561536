import type { LanguageModelV4, SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { ModelProfile } from "../config/schema.ts";
import type { ModelReply, ModelRequest } from "./adapter.ts";
import { ModelError } from "./error.ts";
import { toPrompt } from "./prompt.ts";

export async function streamReply(
  model: LanguageModelV4,
  request: ModelRequest,
  profile: ModelProfile,
): Promise<ModelReply> {
  const { stream } = await model.doStream({
    prompt: toPrompt(request.messages),
    maxOutputTokens: request.maxOutputTokens,
    responseFormat: request.outputSchema && { type: "json", schema: request.outputSchema },
    providerOptions: profile.options as SharedV4ProviderOptions,
    abortSignal: request.signal,
  });
  let text = "";
  for await (const part of stream) {
    if (part.type === "text-delta") {
      text += part.delta;
      request.onDelta?.({ type: "text", delta: part.delta });
    } else if (part.type === "finish") {
      const usage = { inputTokens: part.usage.inputTokens.total, outputTokens: part.usage.outputTokens.total };
      return {
        content: [{ type: "text", text }],
        finishReason: part.finishReason.unified === "length" ? "length" : "stop",
        usage,
      };
    }
  }
  throw new ModelError("the reply ended early", { retryable: true });
}
