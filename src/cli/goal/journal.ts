// Opening and printing the journal that a command's flags name.
import { realLocation } from "../../goal/journal/file.ts";
import type { Mutated } from "../../goal/mutate.ts";
import { earlierNote, readGoal } from "../../goal/read.ts";
import type { GoalLocation, Reading } from "../../goal/standing.ts";
import { openStore } from "../../store/open.ts";
import type { Store } from "../../store/store.ts";
import { personReads, print, printError } from "../output.ts";

interface Named {
  journal: string;
  store: string | undefined;
}

export async function readNamedGoal(
  store: Store | undefined,
  journal: string,
  options?: { adopt: boolean },
): Promise<{ location: GoalLocation<Store | undefined>; reading: Reading }> {
  const location = { path: realLocation(journal), store };
  const reading = await readGoal(location, options);
  if (reading.standing === "earlier") await printError(`note: ${earlierNote(location.path, reading)}\n`);
  return { location, reading };
}

/** Makes a change and prints the journal that results. */
export async function changeNamedGoal(
  args: Named,
  change: (location: GoalLocation) => Promise<Mutated>,
): Promise<void> {
  const location = { path: realLocation(args.journal), store: await openStore(args.store) };
  const { journal, printed } = await change(location);
  await print(personReads() ? await (await import("./view.ts")).journalView(location, journal) : printed);
}
