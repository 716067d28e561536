import { validator } from "../../../support/validator.ts";
import { Workflow } from "../schema.ts";

export default validator(Workflow);
