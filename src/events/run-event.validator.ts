import { validator } from "../support/validator.ts";
import { RunEnvelope } from "./schema.ts";

export default validator(RunEnvelope);
