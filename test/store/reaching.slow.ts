// The ways in which a PostgreSQL server is really reached: through a pooler, and with or without TLS.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { Client } from "pg";
import { NO_PGBOUNCER, NO_POSTGRES, sharedPostgres, startPgBouncer, startPostgres } from "../support/postgres.ts";
import { sandbox, until } from "../support/sandbox.ts";

const MANIFEST = {
  schemaVersion: "1.0",
  id: "asks",
  steps: [{ id: "ask", type: "approval", prompt: "Go?" }],
};

/** Uses the store, its locks and its queue. */
async function works(store) {
  const box = sandbox({ "asks.json": MANIFEST });
  box.env.AGENT_RUNTIME_STORE = store;
  await box.ok(["governance", "init", "coder", "--budget", "calls=1"]);
  await box.ok(["governance", "exec", "coder", "--effect-id", "one", "--", "true"]);
  expect((await box.run(["governance", "exec", "coder", "--effect-id", "two", "--", "true"])).code).toBe(3);
  const worker = box.start(["run", "worker"]);
  try {
    await box.ok(["run", "submit", "asks.json", "--run-id", "r"]);
    expect((await box.run(["run", "result", "r", "--wait"])).code).toBe(3);
    await box.ok(["run", "approve", "r"]);
    expect((await box.ok(["run", "result", "r", "--wait"])).json.status).toBe("completed");
  } finally {
    worker.kill();
    await worker.done;
  }
}

const refusal = async (store, env) =>
  (await sandbox().run(["governance", "status", "--store", store], { env })).stderr.trim();

describe.concurrent.skipIf(NO_PGBOUNCER)("behind PgBouncer", () => {
  test("everything works with its defaults", async () => {
    await using pooler = await startPgBouncer(await sharedPostgres());
    await works(pooler.newStore());
  });

  test("transaction mode is refused, before any setting can reach its other clients", async () => {
    await using pooler = await startPgBouncer(await sharedPostgres(), "pool_mode = transaction");
    expect(await refusal(pooler.newStore())).toContain("set pool_mode = session");
    const other = new Client(pooler.newStore());
    await other.connect();
    const { rows } = await other.query("SHOW lock_timeout").finally(() => other.end());
    expect(rows).toEqual([{ lock_timeout: "0" }]);
  });

  test("what it refuses is not waited out as an outage", async () => {
    await using pooler = await startPgBouncer(await sharedPostgres());
    const box = sandbox();
    const store = pooler.newStore().replace("/postgres?", "/missing?");
    const { error } = await box.run(["governance", "status", "--store", store], { timeout: 20_000 });
    expect(error.message).toContain("no such database: missing");
  });
});

describe.concurrent.skipIf(NO_POSTGRES || (!Bun.which("openssl") && !process.env.CI))("sslmode", () => {
  const keys = sandbox();
  const servers = {};
  beforeAll(async () => {
    await keys.sh("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=db.invalid -keyout key -out crt");
    // Each role but `tester` is let in only with TLS, or only without.
    const rules = ["host all tester", "hostssl all secure", "hostnossl all plain"];
    const files = {
      "server.key": keys.read("key"),
      "server.crt": keys.read("crt"),
      "postgresql.conf": "ssl = on\n",
      "pg_hba.conf": rules.map((rule) => `${rule} 127.0.0.1/32 trust\n`).join(""),
    };
    [servers.tls, servers.bare] = await Promise.all([startPostgres({ files }), sharedPostgres()]);
    await servers.tls.query("CREATE ROLE secure LOGIN SUPERUSER; CREATE ROLE plain LOGIN SUPERUSER");
  });
  afterAll(() => servers.tls[Symbol.asyncDispose]());

  const url = (server, role, query) =>
    `${servers[server].newStore().replace("tester", role)}&${query.replace("CA", keys.path("crt"))}`;

  test.each([
    ["", "tls", "secure", /^$/],
    ["", "tls", "plain", /^$/],
    ["sslrootcert=CA", "tls", "secure", /does not match/],
    ["sslrootcert=CA", "bare", "tester", /does not support SSL/],
    ["sslmode=prefer", "tls", "secure", /^$/],
    ["sslmode=prefer", "tls", "plain", /^$/],
    ["sslmode=prefer", "bare", "tester", /^$/],
    ["sslmode=prefer", "bare", "nobody:wrong", /password authentication failed/],
    ["sslmode=allow", "tls", "secure", /^$/],
    ["sslmode=allow", "bare", "tester", /^$/],
    ["sslmode=disable", "tls", "secure", /no encryption/],
    ["sslmode=no-verify", "tls", "secure", /^$/],
    ["sslmode=no-verify", "bare", "tester", /does not support SSL/],
    ["sslmode=require", "tls", "secure", /self.signed/],
    ["sslmode=require", "bare", "tester", /does not support SSL/],
    ["sslmode=require&uselibpqcompat=true", "tls", "secure", /^$/],
    ["sslmode=verify-ca", "tls", "secure", /self.signed/],
    ["sslmode=verify-ca&sslrootcert=CA", "tls", "secure", /^$/],
    ["sslmode=verify-full&sslrootcert=CA", "tls", "secure", /does not match/],
    ["sslmode=required", "tls", "secure", /sslmode must be one of/],
  ])("%s to a %s server, as %s", async (query, server, role, complaint) => {
    expect(await refusal(url(server, role, query))).toMatch(complaint);
  });

  test("a host that is not known to be private must prove its name, and the error says how to go on", async () => {
    // The resolver reads this as 127.0.0.1, but it looks like any dotted name.
    const far = (server, query = "") => url(server, "tester", query).replace("127.0.0.1", "127.1");
    expect(await refusal(far("tls"))).toMatch(/self.signed.*sslrootcert=FILE/);
    expect(await refusal(far("bare"))).toMatch(/does not support SSL.*sslmode=prefer/);
    expect(await refusal(far("tls", "sslmode=prefer"))).toBe("");
    expect(await refusal(far("bare", "sslmode=prefer"))).toBe("");
  });

  test("PGSSLMODE means the same", async () => {
    expect(await refusal(servers.bare.newStore(), { PGSSLMODE: "prefer" })).toBe("");
    expect(await refusal(servers.bare.newStore(), { PGSSLMODE: "require" })).toContain("does not support SSL");
  });

  test("by default it encrypts where it can", async () => {
    const box = sandbox();
    box.env.AGENT_RUNTIME_STORE = url("tls", "tester", "application_name=preferring");
    await box.ok(["governance", "init", "coder"]);
    const ask = `SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'preferring'`;
    const waiting = box.start([
      "governance",
      "exec",
      "coder",
      "--effect-id",
      "one",
      "--",
      "sh",
      "-c",
      "touch on; exec sleep 60",
    ]);
    await until(() => box.exists("on"));
    expect(await servers.tls.query(ask)).toEqual([{ ssl: true }]);
    waiting.kill();
    await waiting.done;
  });

  test("the queue falls back too", () => works(url("bare", "tester", "sslmode=prefer")));
});
