import { goals } from "./001-goals.ts";
import { governance } from "./002-governance.ts";
import { runs } from "./003-runs.ts";
import type { Migration } from "./dialect.ts";
import type { SCHEMA_VERSION } from "./version.ts";

/** Append only: a released migration never changes. */
export const MIGRATIONS: readonly Migration[] & { length: typeof SCHEMA_VERSION } = [goals, governance, runs] as const;
