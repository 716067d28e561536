import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

type Ranges = Record<string, string>;

interface Needs {
  dependencies?: Ranges;
  optionalDependencies?: Ranges;
  peerDependencies?: Ranges;
  optionalPeers?: string[];
}

/** `bun.lock`. A package's key is its name, after the names of the packages that it is nested in. */
interface Lockfile {
  workspaces: { "": Needs };
  packages: Record<string, [id: string, registry: string, needs: Needs, integrity: string]>;
}

export interface Dependency {
  name: string;
  version: string;
  /** Hex. */
  sha512: string;
  license?: string;
  /** The text of its license and notice files. */
  notice: string;
  /** Each as `name@version`. */
  needs: string[];
}

export interface Dependencies {
  direct: string[];
  /** By `name@version`, sorted. */
  all: Map<string, Dependency>;
}

/** What the product needs at run time, however indirectly, as locked and installed in `folder`. */
export function readDependencies(folder: string): Dependencies {
  const { workspaces, packages } = Bun.JSONC.parse(readFileSync(join(folder, "bun.lock"), "utf8")) as Lockfile;
  const all = new Map<string, Dependency>();

  function resolve(name: string, nesting: string[]): string[] {
    const path = [...nesting, name];
    const entry = packages[path.join("/")];
    if (!entry) return nesting.length > 0 ? resolve(name, nesting.slice(0, -1)) : [];
    const [id, , needs, integrity] = entry;
    if (all.has(id)) return [id];
    const sha512 = Buffer.from(integrity.replace("sha512-", ""), "base64").toString("hex");
    const installed = join(folder, ...path.flatMap((part) => ["node_modules", part]));
    const dependency: Dependency = { ...describe(installed), sha512, needs: [] };
    all.set(id, dependency);
    dependency.needs = resolveAll(needs, path);
    return [id];
  }

  function resolveAll(needs: Needs, nesting: string[]): string[] {
    return Object.keys({ ...needs.dependencies, ...needs.optionalDependencies, ...needs.peerDependencies })
      .filter((name) => !needs.optionalPeers?.includes(name))
      .flatMap((name) => resolve(name, nesting));
  }

  const direct = resolveAll(workspaces[""], []);
  return { direct, all: new Map([...all].sort(([a], [b]) => (a < b ? -1 : 1))) };
}

function describe(folder: string): Pick<Dependency, "name" | "version" | "license" | "notice"> {
  const read = (file: string): string => readFileSync(join(folder, file), "utf8");
  const { name, version, license } = JSON.parse(read("package.json"));
  const notices = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying)(\.|-|$)/i.test(file));
  const notice = notices.sort().map(read).join("\n").trim();
  return { name, version, license: typeof license === "string" ? license : undefined, notice };
}

// Bun's packages hold no license file.
const BUN_NOTICE = `The executable contains Bun (MIT), which links JavaScriptCore (LGPL-2) and other libraries.
They are listed, with the way to relink them, at https://github.com/oven-sh/bun/blob/main/LICENSE.md`;

/** A binary contains its dependencies, and most of their licenses ask to go with it. */
export function thirdPartyNotices({ all }: Dependencies): string {
  const entries = [...all].map(
    ([id, { license = "no license declared", notice }]) => `${id} (${license})\n\n${notice}`,
  );
  return `${[BUN_NOTICE, ...entries].map((entry) => entry.trim()).join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}
