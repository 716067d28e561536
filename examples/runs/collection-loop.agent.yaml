# yaml-language-server: $schema=../../schemas/agent-manifest.schema.json
schemaVersion: "1.0"
id: collection-loop
description: One prompt for each item, three at a time.
model: { ref: default }
variables:
  - { key: cities, type: array, value: [Lisbon, Oslo, Kyoto] }
steps:
  - id: each
    type: loop
    loop: { source: cities, itemVariable: city, concurrency: 3 }
    steps:
      - id: describe
        type: prompt
        prompt: Describe {{ city }} in one sentence.
