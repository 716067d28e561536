import { validator } from "../../support/validator.ts";
import { SealedInvocation } from "./schema.ts";

export default validator(SealedInvocation);
