import type { Migration } from "./dialect.ts";

export const runs: Migration = () => "SELECT 1";
