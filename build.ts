import { rm } from "node:fs/promises";
import type { BunPlugin } from "bun";
import { Code } from "typebox/compile";
import type { Validator } from "./src/support/validator.ts";

async function importValidator(path: string): Promise<Validator<unknown>> {
  return (await import(path)).default;
}

/** Replaces each `*.validator.ts` with generated code, so that the binary starts without loading typebox. */
const generatedValidators: BunPlugin = {
  name: "generated-validators",
  setup(build) {
    build.onLoad({ filter: /\.validator\.ts$/ }, async ({ path }) => {
      const schema = (await importValidator(path)).schema();
      const { Code: code, External } = Code(schema);
      const contents = `${code}
        SetExternal({ variables: [${External.variables.join(", ")}] });
        export default { check: Check, schema: () => JSON.parse(${JSON.stringify(JSON.stringify(schema))}) };`;
      return { contents, loader: "js" };
    });
  },
};

/** Replaces each `*.built.ts` with the JSON value that it exports, so that the work of making it is done once. */
const builtValues: BunPlugin = {
  name: "built-values",
  setup(build) {
    build.onLoad({ filter: /\.built\.ts$/ }, async ({ path }) => ({
      contents: `export default ${JSON.stringify((await import(path)).default)};`,
      loader: "js",
    }));
  },
};

async function buildBinary(): Promise<void> {
  await Bun.build({
    entrypoints: ["src/main.ts"],
    compile: { outfile: "agent-runtime", autoloadDotenv: false, autoloadBunfig: false },
    bytecode: true,
    minify: true,
    format: "esm",
    splitting: true,
    plugins: [generatedValidators, builtValues],
  });
}

/** Publishes every validator's schema that has an `$id`, under that name. */
async function writeSchemas(): Promise<void> {
  await rm("schemas", { recursive: true, force: true });
  for await (const path of new Bun.Glob("src/**/*.validator.ts").scan({ absolute: true })) {
    const schema = (await importValidator(path)).schema();
    if (!("$id" in schema)) continue;
    const document = { $schema: "https://json-schema.org/draft/2020-12/schema", ...schema };
    await Bun.write(`schemas/${schema.$id}`, `${JSON.stringify(document, null, 2)}\n`);
  }
}

process.chdir(import.meta.dir);
await (process.argv[2] === "schemas" ? writeSchemas() : buildBinary());
