import Type, { type Static, type TObject, type TProperties, type TSchema } from "typebox";
import { Closed } from "../../support/validator.ts";

const Name = Type.String({ minLength: 1 });
export const JsonObject = Type.Record(Type.String(), Type.Unknown());

export const ModelReference = Type.Union([
  Closed({ provider: Name, model: Name, options: Type.Optional(JsonObject) }),
  Closed({ ref: Name, options: Type.Optional(JsonObject) }),
]);
export type ModelReference = Static<typeof ModelReference>;

export const ModelRetry = Closed({
  maxAttempts: Type.Optional(Type.Integer({ minimum: 1, maximum: 10 })),
  initialDelayMs: Type.Optional(Type.Integer({ minimum: 0 })),
  maxDelayMs: Type.Optional(Type.Integer({ minimum: 0 })),
});
export type ModelRetry = Static<typeof ModelRetry>;

export const ArtifactReference = Closed({
  id: Name,
  name: Name,
  mediaType: Name,
  uri: Type.Optional(Type.String()),
  size: Type.Optional(Type.Integer({ minimum: 0 })),
  sha256: Type.Optional(Type.String()),
  metadata: Type.Optional(JsonObject),
});
export type ArtifactReference = Static<typeof ArtifactReference>;

const ToolCall = Closed({
  id: Name,
  name: Name,
  input: Type.Unknown(),
  stepId: Type.Optional(Type.String()),
  providerExecuted: Type.Optional(Type.Boolean()),
  metadata: Type.Optional(JsonObject),
});
export type ToolCall = Static<typeof ToolCall>;

const ToolResult = Closed({
  callId: Name,
  name: Name,
  output: Type.Optional(Type.Unknown()),
  error: Type.Optional(
    Closed({
      code: Type.String(),
      message: Type.String(),
      retryable: Type.Optional(Type.Boolean()),
      details: Type.Optional(Type.Unknown()),
    }),
  ),
  artifacts: Type.Optional(Type.Array(ArtifactReference)),
  metadata: Type.Optional(JsonObject),
});
export type ToolResult = Static<typeof ToolResult>;

const annotations = { metadata: Type.Optional(JsonObject), providerOptions: Type.Optional(JsonObject) };

function part<Tag extends string, Fields extends TProperties>(
  type: Tag,
  fields: Fields,
): TObject<{ type: Type.TLiteral<Tag> } & Fields & typeof annotations> {
  return Closed({ type: Type.Literal(type), ...fields, ...annotations });
}

const media = {
  /** In a manifest, it may be the name of one that an earlier step makes. */
  artifact: Type.Optional(Type.Union([Name, ArtifactReference])),
  url: Type.Optional(Name),
  data: Type.Optional(Name),
  mediaType: Type.Optional(Name),
} satisfies Record<string, TSchema>;

const Part = Type.Union([
  part("text", { text: Type.String() }),
  part("json", { value: Type.Unknown() }),
  part("image", media),
  part("file", { ...media, name: Type.Optional(Name) }),
  part("reasoning", { text: Type.Optional(Type.String()), encrypted: Type.Optional(Type.String()) }),
  part("tool-call", { call: ToolCall }),
  part("tool-result", { result: ToolResult }),
]);
export type Part = Static<typeof Part>;

export const Message = Closed({
  role: Type.Enum(["system", "user", "assistant", "tool"]),
  content: Type.Array(Part, { minItems: 1 }),
  ...annotations,
});
export type Message = Static<typeof Message>;
