import { validator } from "../../support/validator.ts";
import { Publication } from "../schema.ts";

export default validator(Publication);
