import { validator } from "../../support/validator.ts";
import { AgentRunManifest } from "./schema.ts";

export default validator(AgentRunManifest);
