import { adoptOrphans } from "../../process/orphans.ts";
import type { EventSink } from "../../run/adapters.ts";
import { usageError } from "../../support/errors.ts";
import { defineCommand } from "../command.ts";
import { reportFailure } from "../failure.ts";
import { show } from "../output.ts";
import { interruption } from "../signals.ts";
import { positiveInteger } from "../values.ts";
import { governanceIn, openSharedStore } from "./fleet.ts";
import { webhookAllowance } from "./host.ts";
import { stdioFlags, type WorkerArgs, workerFlags, workerHost } from "./worker-host.ts";

const MAX_CONCURRENCY = 1000;

const views = (): Promise<typeof import("./worker-view.ts")> => import("./worker-view.ts");

/** A line as each run starts and stops. A log that cannot be written fails no run. */
const log: EventSink = {
  async emit(event) {
    if (event.type.startsWith("run."))
      await show({ type: "event", event }, async () => (await views()).eventView(event));
  },
};

async function workOnQueue(args: WorkerArgs): Promise<undefined> {
  const concurrency = positiveInteger("concurrency", args.concurrency ?? "10");
  if (concurrency > MAX_CONCURRENCY) throw usageError(`--concurrency must be at most ${MAX_CONCURRENCY}`);
  const allowance = webhookAllowance(args);
  const adapters = await workerHost(args);
  const store = await openSharedStore("run worker", args.store);
  const { startWorker } = await import("../../run/workers/worker.ts");
  const stopped = new Promise((resolve) => interruption().addEventListener("abort", resolve));
  const host = { ...adapters, governance: governanceIn(store), sinks: [...(adapters.sinks ?? []), log] };
  const worker = await startWorker(store, host, { concurrency, ...allowance, onProblem: reportFailure });
  await show({ type: "ready", concurrency }, async () => (await views()).readyView(store.location, concurrency));
  await stopped;
  const drained = worker.drain();
  await show({ type: "draining" }, async () => "Handing runs back as their calls in flight end…").catch(() => {});
  await drained;
  await store.close();
}

export default defineCommand({
  description: "Execute submitted runs until stopped",
  example: "run worker --concurrency 20 --store postgres://db.example.com/agents",
  args: workerFlags,
  async run(args) {
    const onlyWithStdio = Object.keys(stdioFlags).find((name) => args[name as keyof typeof stdioFlags]);
    if (onlyWithStdio && !args.stdio) throw usageError(`--${onlyWithStdio} goes with --stdio`);
    if (args.concurrency && args.stdio) throw usageError("--stdio executes one run, so it takes no --concurrency");
    adoptOrphans();
    return args.stdio ? (await import("./worker-stdio.ts")).workOnStdio(args) : workOnQueue(args);
  },
});
