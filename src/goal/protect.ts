import { refuseInsideTask } from "../process/inside-task.ts";
import { RuntimeError } from "../support/errors.ts";
import { type Mutated, mutate, type Plan, type Revision } from "./mutate.ts";
import { recordedWorkspace } from "./operations.ts";
import { pinFiles } from "./proof/pins.ts";
import { workspaceOf } from "./read.ts";
import type { GoalLocation } from "./standing.ts";

/** Pins what `globs` match. Files that are already pinned keep their pins unless the owner `accept`s them as they are. */
export function protectFiles(
  location: GoalLocation,
  revision: Revision,
  { globs = [], accept = false }: { globs?: string[]; accept?: boolean },
): Promise<Mutated> {
  if (accept) refuseInsideTask("goal protect --accept");
  const plan: Plan = (head) => async () => {
    const { workspace, protected: pins } = head.journal().goal;
    if (!pins && globs.length === 0) throw new RuntimeError("invalid_goal", "the goal protects no files; name a glob");
    const folder = workspaceOf(location.path, head);
    const found = await pinFiles(location, folder, globs, accept ? pins?.globs : []);
    const byPath = new Map([...found, ...(accept ? [] : (pins?.files ?? []))].map((pin) => [pin.path, pin]));
    const files = [...byPath.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
    const next = { globs: [...new Set([...(pins?.globs ?? []), ...globs])], files };

    return (later) => {
      if (!Bun.deepEquals(later.journal().goal.protected, pins)) {
        throw new RuntimeError("conflict", "the pins changed meanwhile; try again");
      }
      if (Bun.deepEquals(next, { globs: pins?.globs, files: pins?.files })) return undefined;
      return { type: "protect", ...next, workspace: workspace ?? recordedWorkspace(location.path, folder) };
    };
  };
  return mutate(location, { revision, request: ["protect", globs, accept], looksAtWorkspace: true, plan });
}
