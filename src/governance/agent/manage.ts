// What people do to an agent, each made of primitive commands.
import { validate } from "../../support/document.ts";
import type { Host } from "../host.ts";
import publicationValidator from "../limits/publication.validator.ts";
import { DEFAULT_OPERATIONS, DEFAULT_TOOLS } from "../limits/rules.ts";
import type { Cap, Rule } from "../schema.ts";
import { profileDigest } from "./admission.ts";
import { Editor } from "./editor.ts";
import { authorize, type Configuration } from "./head.ts";

export interface Setup extends Partial<Pick<Configuration, "purpose" | "mode">> {
  definition?: string;
  /** A missing tools or operations allowlist is filled in with the runtime's own kinds of effect. */
  rules: Rule[];
}

/** Creates an active agent and resolves to true, or changes nothing if it exists. */
export async function initAgent(host: Host, agentId: string, { rules, ...setup }: Setup): Promise<boolean> {
  const defaults: Rule[] = [
    { kind: "tools", allowed: DEFAULT_TOOLS },
    { kind: "operations", allowed: DEFAULT_OPERATIONS },
  ];
  const selected = [...defaults.filter(({ kind }) => !rules.some((rule) => rule.kind === kind)), ...rules];
  for (const rule of rules) {
    const value = { expectedRevision: 0, rule };
    await validate({ name: `the ${rule.kind} limit`, code: "usage", value }, publicationValidator);
  }
  return Editor.open(host, agentId, async (editor) => {
    const purpose = setup.purpose?.trim() || "Work within its limits";
    if (!(await editor.create({ kind: "create", ...setup, purpose }))) return false;
    await select(editor, selected);
    await activate(editor);
    return true;
  });
}

/**
 * Replaces the agent's caps on these budgets. An active agent is active again by the time anyone can look,
 * unless a delegate made the change, since only the owner activates.
 */
export function setBudgets(host: Host, agentId: string, caps: Cap[]): Promise<void> {
  return Editor.open(host, agentId, async (editor) => {
    const { head, at } = await editor.read();
    authorize(head, host.principal.id, "limits", at);
    const selection = [...(await editor.selection())];
    const replaced = (rule?: Rule): rule is Cap =>
      rule?.kind === "budget" && caps.some(({ budgetId }) => budgetId === rule.budgetId);
    const unitOf = (cap: Cap): string =>
      selection
        .map(([, rule]) => rule)
        .filter(replaced)
        .find(({ budgetId }) => budgetId === cap.budgetId)?.unit ?? cap.unit;
    const kept = selection.filter(([, rule]) => !replaced(rule)).map(([limitId]) => limitId);
    const changed = await select(
      editor,
      caps.map((cap) => ({ ...cap, unit: unitOf(cap) })),
      kept,
    );
    if (changed && head.status === "active" && head.configuration.ownerId === host.principal.id) await activate(editor);
  });
}

/** Takes no revision, so it cannot lose a race. */
export async function suspendAgent(host: Host, agentId: string, reason?: string): Promise<void> {
  await Editor.open(host, agentId, (editor) => editor.command({ kind: "suspend", reason }));
}

/** Both steps of activation. An agent that is active under today's platform limits is left undisturbed. */
export function activateAgent(host: Host, agentId: string): Promise<void> {
  return Editor.open(host, agentId, async (editor) => {
    const { head, at } = await editor.read();
    authorize(head, host.principal.id, "activate", at);
    if (head.executionAdmission?.profileDigest !== profileDigest(host, host.platform.rules)) await activate(editor);
  });
}

/** Publishes the rules and selects them beside `kept`. Resolves to whether that changed anything. */
async function select(editor: Editor, rules: Rule[], kept: string[] = []): Promise<boolean> {
  const ids = new Set(kept);
  for (const rule of rules) ids.add(await editor.publish(rule));
  const { limitIds } = (await editor.read()).head.configuration;
  if (ids.symmetricDifference(new Set(limitIds)).size === 0) return false;
  await editor.command({ kind: "limits", ids: [...ids] });
  return true;
}

async function activate(editor: Editor): Promise<void> {
  await editor.command({ kind: "prepare_activation" });
  await editor.command({ kind: "activate" });
}
