import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Installs another system's packages outside the project, once, and imports each. */
export async function importRival(name, packages) {
  const folder = join(tmpdir(), `agent-runtime-${name}-${Bun.hash(JSON.stringify(packages))}`);
  if (!existsSync(join(folder, "bun.lock"))) {
    await Bun.write(join(folder, "package.json"), JSON.stringify({ dependencies: packages }));
    await Bun.$`${process.execPath} install --ignore-scripts`.cwd(folder).quiet();
  }
  return Promise.all(Object.keys(packages).map((specifier) => import(Bun.resolveSync(specifier, folder))));
}
