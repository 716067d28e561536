import type { RunRecord } from "../../run/store/run-store.ts";
import { show } from "../output.ts";
import { statusOf, type Whereabouts } from "./summary.ts";

export function showStatus(run: RunRecord, where: Whereabouts): Promise<void> {
  const status = statusOf(run, where);
  return show(status, async () => (await import("./view.ts")).statusView(status));
}
