import { validator } from "../../support/validator.ts";
import { Configuration } from "./schema.ts";

export default validator(Configuration);
