# yaml-language-server: $schema=../../schemas/agent-manifest.schema.json
schemaVersion: "1.0"
id: stock
model: { ref: own }
variables:
  - { key: parts, type: array, value: [bolts, nuts] }
steps:
  - id: each
    type: loop
    loop: { source: parts }
    steps:
      - id: ask
        type: prompt
        prompt: Look up {{ item }}
        tools: [stock]
