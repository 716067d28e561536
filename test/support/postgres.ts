// Throwaway PostgreSQL servers on loopback.
import { chownSync, existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Client } from "pg";

const initdb =
  Bun.which("initdb") ??
  (existsSync("/usr/lib/postgresql")
    ? [...new Bun.Glob("*/bin/initdb").scanSync({ cwd: "/usr/lib/postgresql", absolute: true })].sort().at(-1)
    : undefined);

/** For `describe.skipIf`. In CI nothing is skipped, so a missing server fails the tests. */
export const NO_POSTGRES = !initdb && !process.env.CI;

/** The server refuses to run as root. */
const NOBODY = 65534;
const owner = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};

/** Stops the server, and removes its files, once its input closes: so it cannot outlive the tests. */
const KEEPER = `"$0" -D "$1" 2>>"$1/log" & read mode; kill -\${mode:-QUIT} $!; wait; [ -n "$mode" ] || rm -rf "$1"`;

export function freePort() {
  using listener = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  return listener.port;
}

/** The role `tester` needs no password, and any other role needs its own. Without `synced`, nothing waits for the disk. */
export async function startPostgres({ synced = false } = {}) {
  if (!initdb) throw new Error("PostgreSQL is not installed; see .ci/install/postgres.sh");
  const folder = mkdtempSync(join(tmpdir(), "agent-runtime-postgres-"));
  if (owner.uid) chownSync(folder, NOBODY, NOBODY);
  const options = { cwd: "/", env: { PATH: "/usr/bin:/bin" }, stdout: "ignore", ...owner };
  const setup = Bun.spawn(
    [initdb, "-D", folder, "-U", "tester", "-E", "UTF8", "--no-locale", "--no-sync", "-A", "trust"],
    options,
  );
  if ((await setup.exited) !== 0) throw new Error("initdb failed");
  const port = freePort();
  writeFileSync(
    join(folder, "pg_hba.conf"),
    "host all tester 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n",
  );
  writeFileSync(
    join(folder, "postgresql.auto.conf"),
    `listen_addresses = '127.0.0.1'\nport = ${port}\nunix_socket_directories = ''\nmax_connections = 500\nfsync = ${synced}\n`,
  );
  const url = `postgres://tester@127.0.0.1:${port}/postgres`;
  let keeper: Bun.Subprocess;

  async function query(text, values) {
    const client = new Client(url).on("error", () => {});
    await client.connect();
    return client
      .query(text, values)
      .then(({ rows }) => rows)
      .finally(() => client.end());
  }

  async function start() {
    const postgres = join(dirname(realpathSync(initdb)), "postgres");
    keeper = Bun.spawn(["/bin/sh", "-c", KEEPER, postgres, folder], { ...options, stdin: "pipe", detached: true });
    keeper.unref();
    for (let tries = 0; !(await query("SELECT 1").catch(() => false)); tries++) {
      if (tries === 3000) throw new Error(`PostgreSQL did not start: ${await Bun.file(join(folder, "log")).text()}`);
      await Bun.sleep(20);
    }
  }

  /** `INT` is an orderly stop and `QUIT` a crash. */
  async function stop(signal = "QUIT") {
    keeper.ref();
    keeper.stdin.write(`${signal}\n`);
    await keeper.stdin.end();
    await keeper.exited;
  }

  await start();
  return {
    url,
    port,
    query,
    start,
    stop,
    /** The URL of a store that does not exist yet. */
    newStore: () => `${url}?schema=s${crypto.randomUUID().replaceAll("-", "")}`,
    async [Symbol.asyncDispose]() {
      await stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

let shared: ReturnType<typeof startPostgres>;

/** One server for all the tests that leave it running. */
export function sharedPostgres() {
  shared ??= startPostgres();
  return shared;
}
