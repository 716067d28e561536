// Our messages in the form that the provider packages take.
import type { JSONValue, LanguageModelV4Message, SharedV4ProviderOptions } from "@ai-sdk/provider";
import { RuntimeError } from "../../support/errors.ts";
import type { Message, Part } from "./schema.ts";

type ProviderPart = Extract<LanguageModelV4Message, { role: "assistant" }>["content"][number];

function convert(part: Part): ProviderPart {
  switch (part.type) {
    case "text":
    case "reasoning":
      return { type: part.type, text: part.text ?? "" };
    case "json":
      return { type: "text", text: JSON.stringify(part.value) };
    case "image":
    case "file": {
      const mediaType = part.mediaType ?? part.artifact?.mediaType ?? "image";
      const file = { type: "file", mediaType, filename: part.type === "file" ? part.name : undefined } as const;
      if (part.data) return { ...file, data: { type: "data", data: part.data } };
      if (part.url) return { ...file, data: { type: "url", url: new URL(part.url) } };
      throw new RuntimeError("artifact_missing", `the artifact "${part.artifact?.name}" is not available`);
    }
    case "tool-call": {
      const { id, name, input, providerExecuted } = part.call;
      return { type: "tool-call", toolCallId: id, toolName: name, input, providerExecuted };
    }
    case "tool-result": {
      const { callId, name, output = null, error } = part.result;
      const value = (error ? { error: { code: error.code, message: error.message } } : output) as JSONValue;
      return {
        type: "tool-result",
        toolCallId: callId,
        toolName: name,
        output: { type: error ? "error-json" : "json", value },
      };
    }
  }
}

export function toPrompt(messages: Message[]): LanguageModelV4Message[] {
  const prompt: LanguageModelV4Message[] = [];
  for (const { role, content, providerOptions } of messages) {
    if (role !== "system") {
      const parts = content.map((part) => ({ ...convert(part), providerOptions: part.providerOptions }));
      prompt.push({ role, content: parts, providerOptions } as LanguageModelV4Message);
      continue;
    }
    const earlier = prompt[0]?.role === "system" ? prompt[0] : undefined;
    const texts = content.map((part) => (part.type === "text" ? part.text : ""));
    const options = [earlier?.providerOptions, providerOptions, ...content.map((part) => part.providerOptions)];
    prompt[0] = {
      role,
      content: (earlier ? [earlier.content, ...texts] : texts).join("\n\n"),
      providerOptions: Object.assign({}, ...options) as SharedV4ProviderOptions,
    };
  }
  return prompt;
}
