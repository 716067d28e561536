import { validator } from "../../support/validator.ts";
import { Operation } from "../schema.ts";

export default validator(Operation);
