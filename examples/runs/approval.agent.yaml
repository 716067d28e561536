# yaml-language-server: $schema=../../schemas/agent-manifest.schema.json
schemaVersion: "1.0"
id: approval
description: Needs no model and no key. Asks about each service, and remembers the answers.
variables:
  - { key: services, type: array, value: [api, web] }
steps:
  - id: each
    type: loop
    loop: { source: services, itemVariable: service }
    steps:
      - id: confirm
        type: approval
        prompt: Release {{ service }} ({{ loop.iteration }} of {{ services.length }})?
        onReject: continue
