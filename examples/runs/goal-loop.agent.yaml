# yaml-language-server: $schema=../../schemas/agent-manifest.schema.json
schemaVersion: "1.0"
id: goal-loop
description: Revises until a review is good enough, or four times.
model: { ref: default }
variables:
  - { key: slogan, type: string, value: We sell bread. }
steps:
  - id: improve
    type: loop
    loop: { goal: review.score >= 8, maxIterations: 4, resultVariable: slogan, outputMode: final }
    steps:
      - id: revise
        type: prompt
        prompt: "Improve this slogan, and answer with the slogan alone: {{ slogan }} {{ review.advice }}"
        outputVariable: slogan
      - id: review
        type: prompt
        prompt: "Score this slogan from 1 to 10: {{ slogan }}"
        outputVariable: review
        outputSchema:
          type: object
          properties:
            score: { type: integer }
            advice: { type: string }
          required: [score, advice]
          additionalProperties: false
