import { validator } from "../support/validator.ts";
import { TaskManifest } from "./schema.ts";

export default validator(TaskManifest);
