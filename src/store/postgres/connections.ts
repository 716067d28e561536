import type { ClientBase, PoolClient, PoolConfig, QueryConfig, QueryResult } from "pg";
import { Client, DatabaseError, Pool } from "pg";
import { codeOf, messageOf, RuntimeError } from "../../support/errors.ts";
import { backoffMs, retry } from "../../support/retry.ts";
import { stopwatch } from "../../support/time.ts";
import type { Address } from "./address.ts";

/** Long enough for a server to restart or fail over. */
const OUTAGE_PATIENCE_MS = 30_000;
const RECONNECTING = { firstMs: 20, longestMs: 500 };

/** A process that freezes inside a transaction loses it after this long, so that its locks cannot stop the others. */
export const END_IF_FROZEN = "SET idle_in_transaction_session_timeout = '5s'";

/** SQLSTATEs: the connection failed, the server is stopping, starting or full, or it ended an idle session. */
const CONNECTION_LOST = /^(08...|57P0[1235]|53300|25P03)$/;

/** PgBouncer's SQLSTATE for whatever it refuses, from a wrong password to a server that it cannot reach. */
const POOLER_REFUSED = "08P01";

const TLS_REMEDY =
  "; add sslrootcert=FILE to the URL to trust a private authority, or sslmode=prefer to connect without verifying the server";

/** Nothing here may become a start-up parameter that a pooler does not know, which it would refuse. */
function connectionSettings(connectionString: string): PoolConfig {
  return {
    connectionString,
    application_name: "agent-runtime",
    connectionTimeoutMillis: 10_000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
}

/** What we rely on, whatever the server's defaults are. The keepalives let it notice a machine that has vanished. */
function sessionSetup({ schema }: Address): string {
  return `SET search_path = "${schema}";
    SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '30s';
    ${END_IF_FROZEN};
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;
}

/** A connection, lent for one piece of work. */
export class Connection {
  /** Set before anything that must not happen twice. Until then, work that is cut off starts again. */
  unrepeatable = false;

  constructor(
    readonly client: PoolClient,
    private readonly address: Address,
  ) {}

  /** One round trip, however many queries. */
  async exchange(queries: (QueryConfig | string)[]): Promise<QueryResult[]> {
    const { stream } = this.client.connection;
    stream.cork();
    const results = queries.map((query) => this.client.query(query));
    stream.uncork();
    try {
      return await Promise.all(results);
    } catch (error) {
      throw failure(this.address, error);
    }
  }
}

function failure({ shown }: Address, error: unknown): RuntimeError {
  if (error instanceof RuntimeError) return error;
  const lost = !(error instanceof DatabaseError) || CONNECTION_LOST.test(error.code ?? "");
  const reason = messageOf(error) || codeOf(error);
  const remedy = /certificate|does not support SSL/.test(messageOf(error)) ? TLS_REMEDY : "";
  return lost
    ? new RuntimeError("store_unavailable", `cannot reach the store ${shown}: ${reason}${remedy}`, { cause: error })
    : new RuntimeError("store_io", `the store ${shown} failed: ${reason}`, { cause: error });
}

/** The server lacks TLS, or its rules (SQLSTATE 28000) want the connection with or without it. */
function isAboutTls(error: unknown): boolean {
  if (error instanceof RuntimeError) return false;
  return codeOf(error) === "28000" || /\b(SSL|TLS)\b/.test(messageOf(error));
}

async function backendOf(client: ClientBase): Promise<number> {
  return (await client.query("SELECT pg_backend_pid() AS pid")).rows[0].pid;
}

/** A pooler that lends connections by the transaction would hand our locks and settings to its other clients. */
async function requireOwnSession(client: ClientBase, settings: PoolConfig, { shown }: Address): Promise<void> {
  const backend = await backendOf(client);
  // The server greets a client with its process's ID, and a pooler with one that it has made up.
  if (backend === Reflect.get(client, "processID")) return;
  const other = new Client(settings).on("error", () => {});
  try {
    await other.connect();
    if ((await backendOf(other)) !== backend && (await backendOf(client)) === backend) return;
  } finally {
    await other.end();
  }
  const remedy = "connect directly, or set pool_mode = session";
  throw new RuntimeError("store_io", `a pooler shares the connections to the store ${shown}; ${remedy}`);
}

function newPool(address: Address, connectionString: string): Pool {
  const settings = connectionSettings(connectionString);
  let hasSessions = false;
  return new Pool({
    ...settings,
    pipeline: true,
    allowExitOnIdle: true,
    async onConnect(client) {
      // Whatever is using a connection that breaks hears of it through its query.
      client.on("error", () => {});
      if (!hasSessions) await requireOwnSession(client, settings, address);
      hasSessions = true;
      await client.query(sessionSetup(address));
    },
  }).on("error", () => {});
}

export class ConnectionPool {
  /** One for each way to connect. The one that last worked is first. */
  #pools: Pool[];
  /** A server that has never answered is more likely mistyped than restarting, so it is not waited for. */
  #hasAnswered = false;

  constructor(private readonly address: Address) {
    this.#pools = address.connectionStrings.map((connectionString) => newPool(address, connectionString));
  }

  /** For a library that makes connections of its own. */
  settings(): PoolConfig {
    return connectionSettings(`${this.#pools[0]?.options.connectionString}`);
  }

  async #connect(): Promise<PoolClient> {
    const [first, second] = this.#pools as [Pool, Pool?];
    try {
      return await first.connect();
    } catch (error) {
      if (!second || !isAboutTls(error)) throw error;
      const client = await second.connect().catch((other) => {
        throw other instanceof DatabaseError || other instanceof RuntimeError ? other : error;
      });
      this.#pools = [second, first];
      return client;
    }
  }

  /** The caller releases the connection's client. */
  async open(): Promise<Connection> {
    try {
      const client = await this.#connect();
      this.#hasAnswered = true;
      return new Connection(client, this.address);
    } catch (error) {
      this.#hasAnswered ||= error instanceof DatabaseError && error.code !== POOLER_REFUSED;
      throw failure(this.address, error);
    }
  }

  /** Repeats `work` until the server is back from an outage, for as long as that is `safe`. */
  outlasting<T>(work: () => Promise<T>, safe: () => boolean = () => true): Promise<T> {
    const elapsedMs = stopwatch();
    return retry(work, (error, count) => {
      const again = codeOf(error) === "store_unavailable" && this.#hasAnswered && safe();
      return again && elapsedMs() < OUTAGE_PATIENCE_MS ? backoffMs(count, RECONNECTING) : undefined;
    });
  }

  /** Rides out an outage wherever that cannot apply the work twice. */
  use<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    let connection: Connection | undefined;
    const once = async (): Promise<T> => {
      connection = undefined;
      connection = await this.open();
      const { client } = connection;
      try {
        const result = await work(connection);
        client.release();
        return result;
      } catch (error) {
        const rolledBack = await client.query("ROLLBACK").catch(() => undefined);
        client.release(!rolledBack);
        throw error;
      }
    };
    return this.outlasting(once, () => !connection?.unrepeatable);
  }

  async close(): Promise<void> {
    await Promise.all(this.#pools.map((pool) => pool.end()));
  }
}
