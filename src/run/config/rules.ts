import type { Path, Problem } from "../../support/document.ts";
import { addressFault } from "../../support/http.ts";
import { providersOf, unknownProvider } from "./providers.ts";
import type { Configuration, Connection, Provider, Secret } from "./schema.ts";

function* addressProblems(address: string | Secret | undefined, path: Path): Generator<Problem> {
  const message = typeof address === "string" && addressFault(address);
  if (message) yield { path, message };
}

function* headerProblems(headers: object | undefined, path: Path): Generator<Problem> {
  for (const name of Object.keys(headers ?? {})) {
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name))
      yield { path: [...path, "headers", name], message: "is not a header name" };
  }
}

function* providerProblems({ driver, baseURL, headers }: Provider, path: Path): Generator<Problem> {
  if (driver === "openai-compatible" && !baseURL) {
    yield { path: [...path, "baseURL"], message: "is required by the openai-compatible driver" };
  }
  yield* addressProblems(baseURL, [...path, "baseURL"]);
  yield* headerProblems(headers, path);
}

function* connectionProblems(connection: Connection, path: Path): Generator<Problem> {
  const { url, tools, mode = "read", readTools = [], headers = {}, auth, bearerToken } = connection;
  yield* addressProblems(url, [...path, "url"]);
  yield* headerProblems(headers, path);
  if (mode === "read" && readTools.length === 0) {
    yield { path: [...path, "readTools"], message: "must list the tools that only read, unless mode is read_write" };
  }
  for (const [index, tool] of readTools.entries()) {
    if (!tools.includes(tool)) yield { path: [...path, "readTools", index], message: `"${tool}" is not in tools` };
  }
  if (auth && (bearerToken || Object.keys(headers).some((name) => name.toLowerCase() === "authorization"))) {
    yield { path: [...path, "auth"], message: "cannot be combined with bearerToken or an Authorization header" };
  }
}

export function* configurationProblems(config: Configuration): Generator<Problem> {
  for (const section of ["providers", "models", "connections"] as const) {
    for (const name of Object.keys(config[section] ?? {})) {
      if (/^[a-z][a-z0-9-]*$/.test(name)) continue;
      yield { path: [section, name], message: "a name is lower-case letters, digits and hyphens, after a letter" };
    }
  }
  for (const [name, provider] of Object.entries(config.providers ?? {})) {
    yield* providerProblems(provider, ["providers", name]);
  }
  const providers = providersOf(config);
  for (const [name, { provider }] of Object.entries(config.models ?? {})) {
    if (providers.has(provider)) continue;
    yield { path: ["models", name, "provider"], message: unknownProvider(provider, providers) };
  }
  for (const [name, connection] of Object.entries(config.connections ?? {})) {
    yield* connectionProblems(connection, ["connections", name]);
  }
}
