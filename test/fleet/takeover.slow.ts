// Each of these waits for heartbeats to lapse.
import { describe, expect, test } from "bun:test";
import { agent, never, prompt, webhook } from "../run/support.ts";
import { NO_POSTGRES, startPostgres } from "../support/postgres.ts";
import { until } from "../support/sandbox.ts";
import { chain, fleet } from "./support.ts";

describe.concurrent.skipIf(NO_POSTGRES)("losing a worker", () => {
  test("a killed worker's run is taken over from its last checkpoint", async () => {
    await using f = await fleet({ model: ({ prompt }, index) => (index === 1 ? never() : prompt) });
    const first = await f.worker();
    await f.submit("r", chain("one", "two", "three"));
    await until(() => f.mock.requests.length === 2);
    await f.worker();
    first.kill("SIGKILL");
    expect((await f.wait("r")).json.output).toBe("three");
    expect(f.prompts()).toEqual(["one", "two", "two", "three"]);
  });

  test("a frozen worker's run is taken over, and on waking it can neither record nor reserve", async () => {
    const [late, hold] = [Promise.withResolvers(), Promise.withResolvers()];
    await using f = await fleet({ model: (_, index) => [late.promise, hold.promise][index] ?? "other" });
    await f.ok(["governance", "init", "coder"]);
    const first = await f.worker(["--concurrency", "1"]);
    const steps = [prompt("a", "one", { outputVariable: "a" }), webhook("w", `${f.hooks.url}/{{a}}`)];
    await f.submit("r", agent(steps), "--agent", "coder");
    await until(() => f.mock.requests.length === 1);
    first.kill("SIGSTOP");
    await f.worker(["--concurrency", "1"]);
    await until(() => f.mock.requests.length === 2);
    late.resolve("stale");
    first.kill("SIGCONT");
    // The other worker's only slot is taken, so this shows that the first has let go and still works.
    await f.submit("next", chain("next"));
    await f.reaches("next", "completed");
    hold.resolve("fresh");
    expect((await f.wait("r")).json.status).toBe("completed");
    expect(f.hooks.requests.map(({ path }) => path)).toEqual(["/fresh"]);
  });

  test.each([
    ["ungoverned", []],
    ["under an agent", ["--agent", "coder"]],
  ])(
    "a run that keeps killing its workers, %s, fails with the reason, and spares the run beside it",
    async (_, flags) => {
      const over = Promise.withResolvers();
      let killed = 0;
      await using f = await fleet({
        async model({ prompt }) {
          if (prompt === "slow") return Promise.race([over.promise, Bun.sleep(1500).then(() => "done")]);
          const [worker] = f.workers;
          worker.kill("SIGKILL");
          await worker.exited;
          killed++;
          // Stands in for the ten seconds in which a heartbeat lapses.
          await f.store.send({
            text: `UPDATE ${f.jobs} SET heartbeat_on = now() - interval '1 min'`,
          });
          f.spawnWorker();
          return never();
        },
      });
      await f.submit("bystander", chain("slow"));
      await f.ok(["governance", "init", "coder"]);
      await f.submit("poison", chain("boom"), ...flags);
      f.spawnWorker();
      expect((await f.wait("poison")).error).toMatchObject({
        error: "workers_lost",
        message: expect.stringContaining("5 workers"),
      });
      over.resolve("done");
      expect([(await f.wait("bystander")).json.status, killed]).toEqual(["completed", 5]);
    },
  );
});

test.concurrent.skipIf(NO_POSTGRES)("an outage that outlasts a heartbeat takes no run from a live worker", async () => {
  await using server = await startPostgres();
  const answer = Promise.withResolvers();
  await using f = await fleet({ server, hook: () => answer.promise });
  await Promise.all([f.worker(), f.worker()]);
  await f.submit("r", agent([webhook("w", f.hooks.url)]));
  await until(() => f.hooks.requests.length);
  await server.stop("INT");
  await Bun.sleep(11_000);
  await server.start();
  await f.worker();
  // Long enough for every worker to have looked for lapsed heartbeats.
  await Bun.sleep(7000);
  answer.resolve({});
  await f.wait("r");
  expect(await f.status("r")).toMatchObject({ status: "completed", attempt: 1 });
});
