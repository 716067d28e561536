import { validator } from "../../support/validator.ts";
import { AgentManifest } from "./schema.ts";

export default validator(AgentManifest);
