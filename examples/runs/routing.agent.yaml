# yaml-language-server: $schema=../../schemas/agent-manifest.schema.json
schemaVersion: "1.0"
id: routing
description: A checked answer decides which step runs.
model: { ref: default }
variables:
  - { key: ticket, type: string, value: I was charged twice this month. }
steps:
  - id: classify
    type: prompt
    prompt: "Classify this ticket: {{ ticket }}"
    outputVariable: triage
    outputSchema:
      type: object
      properties:
        team: { type: string, enum: [billing, technical] }
      required: [team]
      additionalProperties: false
  - id: billing
    type: prompt
    when: triage.team == "billing"
    prompt: "Reply as the billing team: {{ ticket }}"
  - id: technical
    type: prompt
    when: triage.team == "technical"
    prompt: "Reply as technical support: {{ ticket }}"
