import { validator } from "../../support/validator.ts";
import { Journal } from "./schema.ts";

export default validator(Journal);
