import { validator } from "../support/validator.ts";
import { LifecycleEvent } from "./schema.ts";

export default validator(LifecycleEvent);
