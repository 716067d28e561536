import type { Migration } from "./dialect.ts";

export const governance: Migration = () => "SELECT 1";
