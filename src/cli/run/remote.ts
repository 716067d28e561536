// The run commands, with a server in place of the store. They print what they would print without one.
import { refuseInsideTask } from "../../process/inside-task.ts";
import type { ExecutionHandle } from "../../run/engine.ts";
import { type Cursor, parseCursor } from "../../run/events.ts";
import type { RunStatus } from "../../run/store/run-store.ts";
import { ExecutionClient } from "../../server/client.ts";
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

/** What only the server's side can decide. */
const LOCAL_FLAGS = ["store", "tenant", "config", "runtime-module", "events", "full", "artifacts"];

/** Each command reads only the flags that it declares. */
type RemoteArgs = Args<typeof requestFlags> &
  Record<"server" | "id" | "after" | "limit", string> &
  Record<"wait" | "follow", boolean> & { status?: RunStatus; before?: string; response?: string };

interface Remote {
  client: ExecutionClient;
  url: URL;
  args: RemoteArgs;
  /** The run that the command names. */
  run: ExecutionHandle;
}

async function follow(
  { client, url, args }: Remote,
  handle: ExecutionHandle,
  after: Cursor | undefined,
): Promise<number> {
  const { sink, conclude } = await presenter(args, url);
  if (sink) for await (const event of client.events(handle, { after })) await sink.emit(event);
  await sink?.flush?.();
  return conclude(await client.result(handle));
}

/** Where a run's events stand, if the run exists. */
function cursorOf(client: ExecutionClient, runId: string | undefined): Promise<Cursor | undefined> | undefined {
  if (runId === undefined) return undefined;
  return client.status({ runId }).catch((error) => (codeOf(error) === "not_found" ? undefined : Promise.reject(error)));
}

async function answer({ client, url, args, run }: Remote, approved: boolean): Promise<void> {
  if (approved) refuseInsideTask("run approve");
  await showStatus(await client.answer(run, { approved, response: args.response }), url);
}

const COMMANDS = {
  async start(remote: Remote) {
    const { request } = await requestOf(remote.args);
    const after = await cursorOf(remote.client, request.runId);
    return follow(remote, await remote.client.submit(request), after);
  },

  async submit({ client, args, url }: Remote) {
    const { request } = await requestOf(args);
    await showStatus(await client.status(await client.submit(request)), url);
  },

  async resume(remote: Remote) {
    const { client, args, run } = remote;
    const settings = settingsOf(args);
    const after = await client.status(run);
    return follow(remote, await client.resume({ ...run, ...settings }), after);
  },

  status: async ({ client, url, run }: Remote) => showStatus(await client.status(run), url),

  async result({ client, url, args, run }: Remote) {
    const result = await client.result(run, { wait: args.wait });
    const summary = summaryOf(result, url);
    await show(summary, async () => (await import("./view.ts")).resultView(summary));
    return exitCodeOf(result);
  },

  async events({ client, args, run }: Remote) {
    const lines = new LineWriter();
    const reading = { after: parseCursor(args.after, "--after"), follow: args.follow };
    for await (const event of client.events(run, reading)) await lines.write(event);
    await lines.flush();
  },

  async list({ client, url, args: { status, before, limit: text } }: Remote) {
    const limit = positiveInteger("limit", text);
    const statuses = (await client.list({ status, before, limit })).map((run) => statusOf(run, url));
    await show(statuses, async () => (await import("./view.ts")).listView(statuses, limit));
  },

  async cancel({ client, url, run }: Remote) {
    await client.cancel(run);
    await showStatus(await client.status(run), url);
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
  const client = new ExecutionClient({ url: url.href.replace(/\/$/, ""), token });
  return (await COMMANDS[name]({ client, url, args, run: { runId: args.id } })) ?? undefined;
}
