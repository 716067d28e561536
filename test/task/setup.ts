import { sandbox } from "../support/sandbox.ts";

export const MANIFEST = {
  schema_version: "v1alpha1",
  id: "probe",
  instructions: ["AGENTS.md"],
  command: ["true"],
  acceptance: { exit_codes: [0] },
};

export function taskBox(fields = {}, files = {}) {
  return sandbox({ "AGENTS.md": "Do the thing.\n", "agent.json": { ...MANIFEST, ...fields }, ...files });
}

export function shellBox(script, fields = {}) {
  return taskBox({ command: ["sh", "-c", script], env: ["PATH"], ...fields });
}
