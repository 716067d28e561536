import { validator } from "../../support/validator.ts";
import { Report } from "./schema.ts";

export default validator(Report);
