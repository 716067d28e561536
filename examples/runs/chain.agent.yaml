# yaml-language-server: $schema=../../schemas/agent-manifest.schema.json
schemaVersion: "1.0"
id: chain
description: Each step reads what the one before wrote.
model: { ref: default }
variables:
  - { key: topic, type: string, value: lighthouses }
  - { key: words, type: number, value: 120 }
steps:
  - id: outline
    type: prompt
    prompt: Outline a short article about {{ topic }}.
    outputVariable: outline
  - id: write
    type: prompt
    systemPrompt: You write plainly, in at most {{ words }} words.
    prompt: "Write the article from this outline: {{ outline }}"
