# yaml-language-server: $schema=../../schemas/agent-manifest.schema.json
schemaVersion: "1.0"
id: sub-run
description: Runs another manifest as a step.
model: { ref: default }
variables:
  - { key: product, type: object, value: { name: rain barrels } }
steps:
  - id: article
    type: sub-run
    manifestRef: chain.agent.yaml
    variableMappings: { topic: product.name }
    outputVariable: article
  - id: headline
    type: prompt
    prompt: "Give this a headline: {{ article }}"
