import { validator } from "../../support/validator.ts";
import { PriceList } from "./schema.ts";

export default validator(PriceList);
