import { validator } from "../../../support/validator.ts";
import { ProvenanceContract } from "../schema.ts";

export default validator(ProvenanceContract);
