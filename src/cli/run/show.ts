import type { RunRecord } from "../../run/store/run-store.ts";
import { show } from "../output.ts";
import { statusOf } from "./summary.ts";

export function showStatus(run: RunRecord, store: string | undefined): Promise<void> {
  const status = statusOf(run, store);
  return show(status, async () => (await import("./view.ts")).statusView(status));
}
