# yaml-language-server: $schema=../../schemas/run-configuration.schema.json
# The examples all use the profile "default". Point it at any provider.
version: "1.0"
models:
  default:
    provider: anthropic
    model: claude-haiku-4-5
