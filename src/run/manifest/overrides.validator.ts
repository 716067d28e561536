import { validator } from "../../support/validator.ts";
import { Overrides } from "./schema.ts";

export default validator(Overrides);
