import type { Host } from "../adapters.ts";

/** Whoever submits a manifest is not trusted with the worker's keys, so its headers may read only these variables. */
export function onlyVariables(names: string[]): Host["refuseVariable"] {
  return (name) =>
    names.includes(name) ? undefined : `the worker lets no manifest read ${name}; see run worker --env`;
}
