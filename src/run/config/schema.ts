import Type, { type Static, type TOptional, type TRecord, type TSchema } from "typebox";
import { ConfiguredPrice } from "../../governance/pricing/schema.ts";
import { Closed } from "../../support/validator.ts";
import { JsonObject } from "../models/schema.ts";

const Text = Type.String({ minLength: 1 });
const Flag = Type.Optional(Type.Boolean());
const Count = Type.Optional(Type.Integer({ minimum: 1 }));

export const Secret = Closed(
  { env: Text },
  { errorMessage: "must name an environment variable, as in {env: NAME}; a secret does not belong in this file" },
);
export type Secret = Static<typeof Secret>;

const Address = Type.Union([Text, Secret]);
const Headers = Type.Optional(Type.Record(Type.String(), Secret));

const Provider = Closed({
  driver: Type.Enum(["openai", "anthropic", "google", "xai", "groq", "cohere", "openai-compatible"]),
  baseURL: Type.Optional(Address),
  apiKey: Type.Optional(Secret),
  headers: Headers,
  includeUsage: Flag,
  supportsStructuredOutputs: Flag,
});
export type Provider = Static<typeof Provider>;

const ModelProfile = Closed({
  provider: Text,
  model: Text,
  options: Type.Optional(JsonObject),
  capabilities: Type.Optional(
    Closed({
      streaming: Flag,
      tools: Flag,
      structuredOutput: Flag,
      reasoning: Flag,
      imageInput: Flag,
      maxInputTokens: Count,
      maxOutputTokens: Count,
    }),
  ),
  price: Type.Optional(ConfiguredPrice),
});
export type ModelProfile = Static<typeof ModelProfile>;

const Connection = Closed({
  driver: Type.Literal("mcp"),
  transport: Type.Optional(Type.Literal("streamable-http")),
  url: Address,
  tools: Type.Array(Text, { minItems: 1 }),
  mode: Type.Optional(Type.Enum(["read", "read_write"])),
  readTools: Type.Optional(Type.Array(Text)),
  required: Flag,
  connectTimeoutMs: Count,
  toolTimeoutMs: Count,
  headers: Headers,
  auth: Type.Optional(
    Type.Union([
      Closed({ type: Type.Literal("none") }),
      Closed({ type: Type.Literal("bearer"), token: Secret }),
      Closed({ type: Type.Literal("oauth"), profile: Type.Optional(Text) }),
      Closed({
        type: Type.Literal("client_credentials"),
        clientId: Secret,
        clientSecret: Secret,
        scopes: Type.Optional(Type.Array(Text)),
      }),
    ]),
  ),
  bearerToken: Type.Optional(Secret),
});
export type Connection = Static<typeof Connection>;

function byName<Value extends TSchema>(value: Value): TOptional<TRecord<"^.*$", Value>> {
  return Type.Optional(Type.Record(Type.String(), value));
}

export const Configuration = Closed(
  {
    version: Type.Literal("1.0", { errorMessage: 'must be "1.0", in quotes' }),
    providers: byName(Provider),
    models: byName(ModelProfile),
    connections: byName(Connection),
  },
  { $id: "run-configuration.schema.json", title: "Run configuration" },
);
export type Configuration = Static<typeof Configuration>;
