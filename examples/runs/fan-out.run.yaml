# yaml-language-server: $schema=../../schemas/run-manifest.schema.json
schemaVersion: "1.0"
agent: { ref: fan-out.agent.yaml }
variables:
  - { key: proposal, value: a four-day week }
execution: { mode: parallel, maxConcurrency: 3 }
