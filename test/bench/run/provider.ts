// A provider in a process of its own. A prompt "wait N" is answered after N milliseconds.
import { modelMock } from "../../support/model-mock.ts";
import { kilobyte } from "./prose.ts";

const mock = modelMock(({ prompt }) => {
  mock.requests.length = 0;
  return { text: kilobyte(prompt), delayMs: Number(/^wait (\d+)/.exec(prompt)?.[1] ?? 0) };
});
process.send({ config: mock.config, env: mock.env });
process.on("disconnect", () => process.exit());
