// `bun run bench [NAME…]` runs each `NAME.bench.ts` in this folder, or all of them.
import { removeSandboxes } from "../support/sandbox.ts";

const wanted = process.argv.slice(2);
try {
  for (const file of [...new Bun.Glob("*.bench.ts").scanSync(import.meta.dir)].sort()) {
    if (wanted.length === 0 || wanted.includes(file.replace(".bench.ts", ""))) await import(`./${file}`);
  }
} finally {
  removeSandboxes();
}
