import { join } from "node:path";
import type { Source } from "./source.ts";
import { bun, git } from "./tools.ts";

export const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];

/**
 * Compiles the source that is unpacked in `folder`, on the platform's own Bun from the lockfile.
 * Gives a tar of the executable, the license and `notices`.
 */
export async function binaryArchive(
  source: Source,
  folder: string,
  platform: string,
  notices: string,
): Promise<Buffer> {
  const runtime = `node_modules/@oven/bun-${platform.replace("arm64", "aarch64")}/bin/bun`;
  await bun(folder, ["build.ts", "binary", source.name, `bun-${platform}`, runtime]);
  const added = [join(folder, source.name), notices].map((path) => `--add-file=${path}`);
  const prefix = `--prefix=${source.stem}-${platform}/`;
  return git(source.repository, ["archive", "--format=tar", prefix, ...added, source.commit, "LICENSE"]);
}
