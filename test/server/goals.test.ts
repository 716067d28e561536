import { expect, test } from "bun:test";
import { NO_POSTGRES, sharedPostgres } from "../support/postgres.ts";
import { sandbox, until } from "../support/sandbox.ts";
import { served } from "./support.ts";

const STORES = { "a file": async (box) => box.path("../state.db") };
if (!NO_POSTGRES) STORES.PostgreSQL = async () => (await sharedPostgres()).newStore();

test.concurrent.each(Object.keys(STORES))("a driver that was killed is seen to be gone, in %s", async (name) => {
  const box = sandbox();
  box.env.AGENT_RUNTIME_STORE = await STORES[name](box);
  await box.ok("goal init --id ship --intent Ship --acceptance built=Built --check built=false".split(" "));
  // The server shares only the store with the driver, as one on another machine would.
  await using server = await served(box, [], { XDG_STATE_HOME: box.path("../elsewhere") });
  const driver = box.start(["goal", "drive", "--", "sh", "-c", "touch working; sleep 3600"]);
  await until(() => box.exists("working"));
  const goal = async () => (await server.data("/goals"))[0];
  expect(await goal()).toMatchObject({ driving: true });
  driver.kill("SIGKILL");
  await driver.done;
  await until(async () => !(await goal()).driving);
  expect((await goal()).paused.reason).toBe("driver_lost");
});
