// DBOS on the same Bun and the same server. It is installed outside the project.
import { importRival } from "./rivals.ts";

const [{ DBOS }] = await importRival("dbos", { "@dbos-inc/dbos-sdk": "5.3.0" });

/** `loop(texts)` is a workflow with a durable step for each text, and resolves to the steps' outputs. */
export async function launchDbos(url) {
  const loop = DBOS.registerWorkflow(
    async (count) => {
      const outputs = [];
      for (let index = 0; index < count; index++)
        outputs.push(await DBOS.runStep(async () => source(index), { name: "p" }));
      return outputs;
    },
    { name: "loop" },
  );
  let source: (index: number) => string;
  DBOS.setConfig({ name: "bench", systemDatabaseUrl: url, logLevel: "error", runAdminServer: false });
  await DBOS.launch();
  return {
    loop(texts) {
      source = (index) => texts[index];
      return loop(texts.length);
    },
    [Symbol.asyncDispose]: () => DBOS.shutdown(),
  };
}
