import type { Overview } from "../../governance/status.ts";
import { show } from "../output.ts";

export function showStatus(overview: Overview, more?: object): Promise<void> {
  return show({ ...overview.status, ...more }, async () => (await import("./status-view.ts")).statusView(overview));
}
