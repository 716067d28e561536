import { validator } from "../../support/validator.ts";
import { Invocation } from "./schema.ts";

export default validator(Invocation);
