# yaml-language-server: $schema=../../schemas/agent-manifest.schema.json
schemaVersion: "1.0"
id: fan-out
description: Three independent views, then a verdict. In parallel mode the three run at once.
model: { ref: default }
variables:
  - { key: proposal, type: string, requiresOverride: true }
steps:
  - { id: benefits, type: prompt, prompt: "List the benefits of {{ proposal }}.", outputVariable: benefits }
  - { id: risks, type: prompt, prompt: "List the risks of {{ proposal }}.", outputVariable: risks }
  - { id: costs, type: prompt, prompt: "List the costs of {{ proposal }}.", outputVariable: costs }
  - id: verdict
    type: prompt
    prompt: "Decide, given: {{ benefits }} {{ risks }} {{ costs }}"
