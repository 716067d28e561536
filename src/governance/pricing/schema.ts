import Type, { type Static } from "typebox";
import { Closed } from "../../support/validator.ts";

const Rate = Type.Number({ minimum: 0, description: "US dollars per million tokens" });

export const ConfiguredPrice = Closed({
  input: Rate,
  output: Rate,
  cacheRead: Type.Optional(Rate),
  cacheWrite: Type.Optional(Rate),
  contextWindow: Type.Optional(Type.Integer({ minimum: 1 })),
});
export type ConfiguredPrice = Static<typeof ConfiguredPrice>;
