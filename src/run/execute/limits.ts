import { RuntimeError } from "../../support/errors.ts";
import { jsonBytes } from "../language/values.ts";
import type { AgentManifest } from "../manifest/schema.ts";
import type { Message } from "../models/schema.ts";

type Limits = AgentManifest["limits"];

function exceeded(fact: string, name: keyof NonNullable<Limits>, limit: number): RuntimeError {
  return new RuntimeError("limit_exceeded", `${fact}; limits.${name} is ${limit}`);
}

export function checkInputSize(messages: Message[], { maxMessagesPerPrompt, maxInputBytes }: Limits = {}): void {
  if (maxMessagesPerPrompt && messages.length > maxMessagesPerPrompt) {
    throw exceeded(`the prompt has ${messages.length} messages`, "maxMessagesPerPrompt", maxMessagesPerPrompt);
  }
  if (maxInputBytes && jsonBytes(messages) > maxInputBytes) {
    throw exceeded(`the prompt is ${jsonBytes(messages)} bytes`, "maxInputBytes", maxInputBytes);
  }
}

export function checkOutputSize(output: unknown, { maxOutputBytes }: Limits = {}): void {
  if (maxOutputBytes && jsonBytes(output) > maxOutputBytes) {
    throw exceeded(`the output is ${jsonBytes(output)} bytes`, "maxOutputBytes", maxOutputBytes);
  }
}
