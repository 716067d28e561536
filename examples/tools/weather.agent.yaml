# yaml-language-server: $schema=../../schemas/agent-manifest.schema.json
# Looks something up on an MCP server, then computes with it in the sandbox.
schemaVersion: "1.0"
id: weather
model: { ref: default }
variables:
  - { key: city, type: string, value: Chicago }
connections:
  - ref: demo
steps:
  - id: look-up
    type: prompt
    prompt: What is the temperature in {{ city }}?
    tools: [demo__get-structured-content]
    outputSchema:
      type: object
      properties: { celsius: { type: number } }
      required: [celsius]
    outputVariable: weather
  - id: convert
    type: code
    language: typescript
    code: |
      const { city, weather } = await Bun.file(process.env.AGENT_VARIABLES_FILE).json();
      console.log(`${city}: ${(weather.celsius * 9) / 5 + 32} °F`);
