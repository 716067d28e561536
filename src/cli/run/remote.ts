// The run commands, with a server in place of the store. They print what they would print without one.
import { refuseInsideTask } from "../../process/inside-task.ts";
import { ExecutionClient } from "../../run/client.ts";
import type { ExecutionHandle } from "../../run/engine.ts";
import { type Cursor, isAfter, parseCursor } from "../../run/events.ts";
import type { RunStatus } from "../../run/store/run-store.ts";
import { HttpEngine } from "../../server/http-engine.ts";
import { codeOf, usageError } from "../../support/errors.ts";
import type { Args } from "../command.ts";
import { show } from "../output.ts";
import { positiveInteger } from "../values.ts";
import { presenter } from "./execute.ts";
import { settingsOf } from "./flags.ts";
import { LineWriter } from "./lines.ts";
import { type requestFlags, requestOf } from "./request.ts";
import { showStatus } from "./show.ts";
import { exitCodeOf, statusOf, summaryOf } from "./summary.ts";

/** About a minute without an answer. */
const MAX_RECONNECTS = 35;

/** What only the server's side can decide. */
const LOCAL_FLAGS = ["store", "tenant", "config", "runtime-module", "events", "full", "artifacts"];

/** Each command reads only the flags that it declares. */
type RemoteArgs = Args<typeof requestFlags> &
  Record<"server" | "id" | "after" | "limit", string> &
  Record<"wait" | "follow", boolean> & { status?: RunStatus; before?: string; response?: string };

interface Remote {
  engine: HttpEngine;
  url: URL;
  args: RemoteArgs;
  /** The run that the command names. */
  run: ExecutionHandle;
}

async function follow(
  { engine, url, args }: Remote,
  handle: ExecutionHandle,
  after: Cursor | undefined,
): Promise<number> {
  const { sink, conclude } = await presenter(args, url);
  const result = await new ExecutionClient(engine).wait(handle, {
    after,
    maxReconnects: MAX_RECONNECTS,
    onEvent: (event) => sink?.emit(event),
  });
  await sink?.flush?.();
  return conclude(result);
}

/** Where a run's events stand, if the run exists. */
function cursorOf(engine: HttpEngine, runId: string | undefined): Promise<Cursor | undefined> | undefined {
  if (runId === undefined) return undefined;
  return engine.status({ runId }).catch((error) => (codeOf(error) === "not_found" ? undefined : Promise.reject(error)));
}

async function answer({ engine, url, args, run }: Remote, approved: boolean): Promise<void> {
  if (approved) refuseInsideTask("run approve");
  await showStatus(await engine.answer(run, { approved, response: args.response }), url);
}

const COMMANDS = {
  async start(remote: Remote) {
    const { request } = await requestOf(remote.args);
    const after = await cursorOf(remote.engine, request.runId);
    return follow(remote, await remote.engine.submit(request), after);
  },

  async submit({ engine, args, url }: Remote) {
    const { request } = await requestOf(args);
    await showStatus(await engine.status(await engine.submit(request)), url);
  },

  async resume(remote: Remote) {
    const { engine, args, run } = remote;
    const settings = settingsOf(args);
    const after = await engine.status(run);
    return follow(remote, await engine.resume({ ...run, ...settings }), after);
  },

  status: async ({ engine, url, run }: Remote) => showStatus(await engine.status(run), url),

  async result({ engine, url, args, run }: Remote) {
    const result = args.wait
      ? await new ExecutionClient(engine).wait(run, { after: await engine.status(run), maxReconnects: MAX_RECONNECTS })
      : await engine.result(run, { wait: false });
    const summary = summaryOf(result, url);
    await show(summary, async () => (await import("./view.ts")).resultView(summary));
    return exitCodeOf(result);
  },

  async events({ engine, args, run }: Remote) {
    const lines = new LineWriter();
    const after = parseCursor(args.after, "--after");
    const latest = await engine.status(run);
    if (!args.follow && !isAfter(latest, after)) return;
    for await (const event of new ExecutionClient(engine).follow(run, { after, maxReconnects: MAX_RECONNECTS })) {
      await lines.write(event);
      if (!args.follow && !isAfter(latest, event)) break;
    }
    await lines.flush();
  },

  async list({ engine, url, args: { status, before, limit: text } }: Remote) {
    const limit = positiveInteger("limit", text);
    const statuses = (await engine.list({ status, before, limit })).map((run) => statusOf(run, url));
    await show(statuses, async () => (await import("./view.ts")).listView(statuses, limit));
  },

  async cancel({ engine, url, run }: Remote) {
    await engine.cancel(run);
    await showStatus(await engine.status(run), url);
  },

  approve: (remote: Remote) => answer(remote, true),
  reject: (remote: Remote) => answer(remote, false),
};

export type RemoteCommand = keyof typeof COMMANDS;

export async function runRemotely(name: RemoteCommand, given: Record<string, unknown>): Promise<number | undefined> {
  const args = given as RemoteArgs;
  const local = LOCAL_FLAGS.find((flag) => given[flag]);
  if (local) throw usageError(`--${local} does not go with --server`);
  const url = URL.parse(args.server);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw usageError("--server must be a URL such as http://127.0.0.1:7400");
  }
  // The link that `serve` prints on a terminal carries its token.
  const token = (/^#token=(.+)/.exec(url.hash)?.[1] ?? process.env.AGENT_RUNTIME_TOKEN)?.trim();
  if (!token || !/^[!-~]+$/.test(token)) throw usageError("--server needs a token in AGENT_RUNTIME_TOKEN");
  url.hash = "";
  const engine = new HttpEngine({ url: url.href.replace(/\/$/, ""), token });
  return (await COMMANDS[name]({ engine, url, args, run: { runId: args.id } })) ?? undefined;
}
