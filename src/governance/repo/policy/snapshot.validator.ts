import { validator } from "../../../support/validator.ts";
import { Snapshot } from "../schema.ts";

export default validator(Snapshot);
