import { validator } from "../../support/validator.ts";
import { HookEvent } from "./schema.ts";

export default validator(HookEvent);
