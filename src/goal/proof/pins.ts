import { join, relative, resolve } from "node:path";
import { RuntimeError } from "../../support/errors.ts";
import { isInside } from "../../support/files.ts";
import { some } from "../../support/text.ts";
import type { Pins } from "../journal/schema.ts";
import type { GoalLocation } from "../standing.ts";
import { ownFiles, workspaceFiles } from "./files.ts";
import { fileDigest } from "./fingerprint.ts";

/** Pins the files that the globs match. Each of `globs` must match some; those in `alsoGlobs` need not. */
export async function pinFiles(
  location: GoalLocation,
  workspace: string,
  globs: string[],
  alsoGlobs: string[] = [],
): Promise<Pins["files"]> {
  const files = await workspaceFiles(location, workspace);
  const isOwn = ownFiles(location);
  const pins = new Map<string, string>();
  for (const glob of [...globs, ...alsoGlobs]) {
    const paths = matching(glob, workspace, files).filter((path) => !isOwn(join(workspace, path)));
    const found = paths.map((path) => [path, fileDigest(join(workspace, path))] as const);
    for (const [path, digest] of found) if (digest) pins.set(path, digest);
    if (globs.includes(glob) && !found.some(([, digest]) => digest)) {
      throw new RuntimeError("invalid_goal", `"${glob}" matches no file to protect in ${workspace}`);
    }
  }
  return [...pins].sort(([a], [b]) => (a < b ? -1 : 1)).map(([path, digest]) => ({ path, digest }));
}

/** A folder stands for all that is in it. Ignored files, such as caches, count only if the glob matches nothing else. */
function matching(glob: string, workspace: string, files: string[]): string[] {
  const absolute = resolve(workspace, glob);
  if (glob === "" || !isInside(workspace, absolute)) {
    throw new RuntimeError("invalid_goal", `"${glob}" is not inside the workspace ${workspace}`);
  }
  const pattern = relative(workspace, absolute) || "**";
  const matchers = [new Bun.Glob(pattern), new Bun.Glob(`${pattern}/**`)];
  const listed = files.filter((file) => file === pattern || matchers.some((matcher) => matcher.match(file)));
  if (listed.length > 0) return listed;
  return matchers
    .flatMap((matcher) => [...matcher.scanSync({ cwd: workspace, dot: true, followSymlinks: true })])
    .filter((file) => !file.split("/").includes(".git"));
}

/** Names the pinned files that are no longer as they were, if any. */
export function brokenPins(workspace: string, pins: Pins["files"]): string | undefined {
  const broken = pins.flatMap(({ path, digest }) => {
    const found = fileDigest(join(workspace, path));
    return found === digest ? [] : [`${path} was ${found ? "changed" : "removed"}`];
  });
  return broken.length > 0 ? `protected ${broken.length > 1 ? "files" : "file"} ${some(broken, 20)}` : undefined;
}
