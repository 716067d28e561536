// Our messages in the form that the provider packages take.
import type { JSONValue, LanguageModelV4Message } from "@ai-sdk/provider";
import { RuntimeError } from "../../support/errors.ts";
import type { Message, Part } from "./schema.ts";

type ProviderPart = Extract<LanguageModelV4Message, { role: "assistant" }>["content"][number];

/** Packages find the type of inline bytes themselves, but some providers must be told that of an address. */
function imageTypeAt(url = ""): string {
  const { type } = Bun.file(URL.parse(url)?.pathname.toLowerCase() ?? "unknown");
  return type.startsWith("image/") ? type : "image";
}

function convert(part: Part): ProviderPart {
  switch (part.type) {
    case "text":
    case "reasoning":
      return { type: part.type, text: part.text ?? "" };
    case "json":
      return { type: "text", text: JSON.stringify(part.value) };
    case "image":
    case "file": {
      const [, inlineType, inline] = /^data:([^;,]+)[^,]*;base64,(.*)/s.exec(part.url ?? part.data ?? "") ?? [];
      const data = inline ?? part.data;
      const mediaType = part.mediaType ?? inlineType ?? imageTypeAt(part.url);
      const file = { type: "file", mediaType, filename: part.type === "file" ? part.name : undefined } as const;
      if (data) return { ...file, data: { type: "data", data } };
      if (part.url) return { ...file, data: { type: "url", url: new URL(part.url) } };
      throw new RuntimeError("artifact_missing", "a part's artifact has not been read");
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

function joinSystem(messages: Message[]): LanguageModelV4Message {
  const parts = messages.flatMap(({ content }) => content);
  return {
    role: "system",
    content: parts.map((part) => (part.type === "text" ? part.text : "")).join("\n\n"),
    providerOptions: Object.assign({}, ...[...messages, ...parts].map(({ providerOptions }) => providerOptions)),
  };
}

export function toPrompt(messages: Message[]): LanguageModelV4Message[] {
  const system = messages.filter(({ role }) => role === "system");
  const conversation = messages
    .filter(({ role }) => role !== "system")
    .map(({ role, content, providerOptions }) => {
      const parts = content.map((part) => ({ ...convert(part), providerOptions: part.providerOptions }));
      return { role, content: parts, providerOptions } as LanguageModelV4Message;
    });
  return system.length > 0 ? [joinSystem(system), ...conversation] : conversation;
}
