import { type HistoryEntry, readSelection } from "../../governance/agent/records.ts";
import type { Host } from "../../governance/host.ts";
import { describeRule } from "../../governance/limits/rules.ts";
import { dim, oneLine, table } from "../style.ts";

export async function historyView({ store }: Host, entries: HistoryEntry[]): Promise<string> {
  const rows: string[][] = [];
  let selected: string[] = [];
  for (const { head, principal, command } of entries) {
    const { kind, ...fields } = command;
    let detail = Object.values(fields).map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
    if (kind === "limits") {
      const before = selected;
      selected = [...(await readSelection(store, head))].map(([id, rule]) => (rule ? describeRule(rule) : id));
      const added = selected.filter((rule) => !before.includes(rule)).map((rule) => `+ ${rule}`);
      detail = [...before.filter((rule) => !selected.includes(rule)).map((rule) => `- ${rule}`), ...added];
    }
    const [first = "", ...others] = detail.map((line) => dim(oneLine(line, 60)));
    rows.push([String(head.revision), dim(`${head.updatedAt.slice(0, 19)}Z`), principal, kind, first]);
    rows.push(...others.map((line) => ["", "", "", "", line]));
  }
  return table(rows);
}
