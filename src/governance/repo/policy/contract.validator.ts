import { validator } from "../../../support/validator.ts";
import { Contract } from "../schema.ts";

export default validator(Contract);
