// Goals, to read. They change only where their checks can run.
import Type from "typebox";
import { lostDriver } from "../../goal/drive/lock.ts";
import { driveOf, outputOfTurn, turnRecordsOf } from "../../goal/drive/turns.ts";
import { type GoalSummary, listGoals } from "../../goal/history.ts";
import type { Goal } from "../../goal/journal/schema.ts";
import { currentVerdicts, type Verdict } from "../../goal/proof/verdicts.ts";
import { type GoalRow, goalByKey } from "../../goal/records.ts";
import { revisionsOf, storedJournal } from "../../goal/revisions.ts";
import type { Host } from "../../governance/host.ts";
import { addUsage } from "../../run/execute/usage.ts";
import type { Usage } from "../../run/models/adapter.ts";
import { RuntimeError } from "../../support/errors.ts";
import { Closed } from "../../support/validator.ts";
import * as Reply from "../replies.ts";
import { type Call, DEFAULT_LIMIT, Limit, type Route, route } from "../route.ts";

const GOALS_REMEMBERED = 1000;

export interface GoalOverview extends GoalSummary {
  intent: string;
  /** A live process is driving it. */
  driving: boolean;
  /** Over all its turns. */
  usage: Usage;
  items: Verdict[];
}

export type GoalDetail = GoalOverview & Pick<Goal, "receipts" | "non_goals">;

function noSuchGoal(key: string): RuntimeError {
  return new RuntimeError("not_found", `no goal has the key "${key}"; see /goals`);
}

export function goalRoutes({ store, principal }: Host): Route[] {
  /** A journal is rebuilt from its history, which is worth doing only once for each entry. */
  const remembered = new Map<string, { seq: number; goal: Goal }>();

  /** Goals have no tenant of their own, so they belong to that of whoever started the server. */
  const maySee = (host: Host): boolean => host.principal.tenantId === principal.tenantId;

  async function rowOf({ host, params }: Pick<Call<":goalKey">, "host" | "params">): Promise<GoalRow> {
    const row = maySee(host) && (await goalByKey(store, params.goalKey));
    if (!row) throw noSuchGoal(params.goalKey);
    return row;
  }

  async function goalIn(row: GoalRow): Promise<Goal> {
    const known = remembered.get(row.key);
    if (known?.seq === row.seq) return known.goal;
    const { goal } = await storedJournal(store, row);
    if (remembered.size >= GOALS_REMEMBERED) remembered.clear();
    remembered.set(row.key, { seq: row.seq, goal });
    return goal;
  }

  async function overviewOf(host: Host, summary: GoalSummary): Promise<GoalOverview> {
    const row = await rowOf({ host, params: { goalKey: summary.key } });
    const goal = await goalIn(row);
    const turns = await turnRecordsOf(store, row.key);
    const started = summary.current && (await driveOf(store, row.key))?.status === "driving";
    return {
      ...summary,
      intent: goal.intent,
      driving: started && !(await lostDriver({ store, path: row.path })),
      usage: turns.map(({ usage = {} }) => usage).reduce(addUsage, {}),
      items: await currentVerdicts(store, row.key, goal),
    };
  }

  return [
    route({
      id: "listGoals",
      method: "GET",
      path: "/goals",
      summary: "Goals, the latest changed first",
      query: Closed({
        state: Type.Optional(Type.Enum(["active", "completed"])),
        paused: Type.Optional(Type.Boolean({ description: "Whether its last drive paused" })),
        before: Type.Optional(Type.String({ description: "The key of the last goal of the page before" })),
        limit: Limit,
      }),
      reply: Type.Array(Reply.GoalSummary),
      async handle({ host, query: { state, paused, before, limit = DEFAULT_LIMIT } }) {
        const all = maySee(host) ? await listGoals(store) : [];
        const rest = all.slice(all.findIndex(({ key }) => key === before) + 1);
        if (before !== undefined && rest.length === all.length) throw noSuchGoal(before);
        const page = rest
          .filter((goal) => goal.state === (state ?? goal.state))
          .filter((goal) => paused === undefined || paused === (goal.paused !== undefined))
          .slice(0, limit);
        return Promise.all(page.map((summary) => overviewOf(host, summary)));
      },
    }),
    route({
      id: "getGoal",
      method: "GET",
      path: "/goals/:goalKey",
      summary: "A goal with its checklist and receipts",
      reply: Reply.Goal,
      async handle(call): Promise<GoalDetail> {
        const row = await rowOf(call);
        const summary = (await listGoals(store)).find(({ key }) => key === row.key);
        if (!summary) throw noSuchGoal(row.key);
        const { receipts, non_goals } = await goalIn(row);
        return { ...(await overviewOf(call.host, summary)), receipts, non_goals };
      },
    }),
    route({
      id: "getGoalHistory",
      method: "GET",
      path: "/goals/:goalKey/history",
      summary: "A goal's revisions, oldest first",
      reply: Type.Array(Reply.Revision),
      handle: async (call) => revisionsOf(store, await rowOf(call)),
    }),
    route({
      id: "listTurns",
      method: "GET",
      path: "/goals/:goalKey/turns",
      summary: "A goal's turns, oldest first, without what the agent printed",
      reply: Type.Array(Reply.Turn),
      handle: async (call) =>
        (await turnRecordsOf(store, (await rowOf(call)).key)).map(({ reports: _, ...turn }) => turn),
    }),
    route({
      id: "getTurn",
      method: "GET",
      path: "/goals/:goalKey/turns/:turn",
      summary: "One turn, with what the agent has printed so far",
      reply: Reply.Turn,
      async handle(call) {
        const { id, key } = await rowOf(call);
        const found = (await turnRecordsOf(store, key)).find(({ turn }) => String(turn) === call.params.turn);
        if (!found) throw new RuntimeError("not_found", `goal ${id} has had no turn ${call.params.turn}`);
        return { ...found, output: await outputOfTurn(store, { goal: key, turn: found.turn }) };
      },
    }),
  ];
}
