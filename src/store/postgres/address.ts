import { BlockList, isIP } from "node:net";
import { RuntimeError } from "../../support/errors.ts";

const DEFAULT_SCHEMA = "agent_runtime";
const SCHEMA_NAME = /^[a-z_][a-z0-9_]{0,39}$/;

/** A socket's folder, a name without a dot, or one in a domain that is reserved for private use. */
const PRIVATE_NAME = /^(\/|%2f)|^[^.]*$|\.(localhost|local|internal|home\.arpa)\.?$/i;
const PRIVATE_NETWORKS = {
  ipv4: { "127.0.0.0": 8, "10.0.0.0": 8, "172.16.0.0": 12, "192.168.0.0": 16, "100.64.0.0": 10 },
  ipv6: { "::1": 128, "fc00::": 7 },
};

export interface Address {
  /** The ways to connect, in the order to try them. For the client library alone: they may hold a password. */
  connectionStrings: string[];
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
  const connectionStrings = waysToConnect(url);
  if (url.password) url.password = "***";
  for (const name of new Set(url.searchParams.keys())) if (/password/i.test(name)) url.searchParams.set(name, "***");
  return { connectionStrings, schema, shown: url.href };
}

/** What the client library is to try for each `sslmode`. Left to itself it tries once, and always verifies. */
function tlsAttempts(given: URLSearchParams): Record<string, string[]> {
  const asLibpq = given.get("uselibpqcompat") === "true";
  return {
    disable: ["disable"],
    allow: ["disable", "no-verify"],
    prefer: ["no-verify", "disable"],
    "no-verify": ["no-verify"],
    require: [asLibpq ? "require" : "verify-full"],
    // Anybody can get a certificate from a public authority, so then only the host's name proves anything.
    "verify-ca": [given.has("sslrootcert") ? "verify-ca" : "verify-full"],
    "verify-full": ["verify-full"],
  };
}

/** Whether the way to a host stays off the internet. No public authority would give such a host a certificate. */
function isPrivate(host: string): boolean {
  if (!isIP(host)) return PRIVATE_NAME.test(host);
  const family = isIP(host) === 4 ? "ipv4" : "ipv6";
  const networks = new BlockList();
  for (const [network, bits] of Object.entries(PRIVATE_NETWORKS[family])) networks.addSubnet(network, bits, family);
  return networks.check(host, family);
}

function waysToConnect({ href, hostname, searchParams: given }: URL): string[] {
  // `ssl` is the client library's own switch.
  if (given.has("ssl") && !given.has("sslmode")) return [href];
  const hasFiles = ["sslrootcert", "sslcert", "sslkey"].some((name) => given.has(name));
  // biome-ignore lint/style/noProcessEnv: the client library would read them there, as it does every other PG variable
  const { PGHOST, PGSSLMODE } = process.env;
  const host = given.get("host") || hostname.replace(/^\[|\]$/g, "") || PGHOST || "localhost";
  const mode = given.get("sslmode") || PGSSLMODE || (isPrivate(host) && !hasFiles ? "prefer" : "verify-full");
  const attempts = tlsAttempts(given);
  if (!Object.hasOwn(attempts, mode)) {
    throw new RuntimeError("store_io", `the store's sslmode must be one of ${Object.keys(attempts).join(", ")}`);
  }
  return (attempts[mode] ?? []).map((sslmode) => {
    const url = new URL(href);
    url.searchParams.set("sslmode", sslmode);
    url.searchParams.set("uselibpqcompat", String(sslmode !== "no-verify"));
    return url.href;
  });
}
