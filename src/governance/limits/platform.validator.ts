import { validator } from "../../support/validator.ts";
import { PlatformLimits } from "../schema.ts";

export default validator(PlatformLimits);
