import { RuntimeError } from "../../support/errors.ts";

const DEFAULT_SCHEMA = "agent_runtime";
const SCHEMA_NAME = /^[a-z_][a-z0-9_]{0,39}$/;

export interface Address {
  /** For the client library alone: it may hold a password. */
  connectionString: string;
  /** Holds all our tables, so that the database can be shared. */
  schema: string;
  /** The URL with its secrets starred out. */
  shown: string;
}

/** Reads a store URL. What is wrong with one is told without quoting it. */
export function parseAddress(location: string): Address {
  const url = URL.parse(location);
  // An unencoded "/", "?" or "#" ends a password early, and its parts would pass for a port and a path.
  if (!url || url.hash || `${url.pathname}${url.search.replace(/[?&](user|password)=[^&]*/g, "")}`.includes("@")) {
    const shape = "postgres://USER:PASSWORD@HOST:PORT/DATABASE";
    throw new RuntimeError("store_io", `the store URL must look like ${shape}; percent-encode / ? # @ in the password`);
  }
  if (url.protocol !== "postgres:" && url.protocol !== "postgresql:") {
    throw new RuntimeError("store_io", `the store must be a file path or a postgres:// URL, not ${url.protocol}//`);
  }
  const schema = url.searchParams.get("schema") ?? DEFAULT_SCHEMA;
  if (!SCHEMA_NAME.test(schema)) {
    throw new RuntimeError(
      "store_io",
      "the store URL's schema must be up to 40 of a-z, 0-9 and _, and not start with 0-9",
    );
  }
  // The client library reads these as `verify-full` too, but prints a long warning each time.
  if (
    /^(prefer|require|verify-ca)$/.test(url.searchParams.get("sslmode") ?? "") &&
    !url.searchParams.has("uselibpqcompat")
  ) {
    url.searchParams.set("sslmode", "verify-full");
  }
  const connectionString = url.href;
  if (url.password) url.password = "***";
  for (const name of new Set(url.searchParams.keys())) if (/password/i.test(name)) url.searchParams.set(name, "***");
  return { connectionString, schema, shown: url.href };
}
