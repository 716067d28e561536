import type { Migration } from "./dialect.ts";

export const goals: Migration = () => "SELECT 1";
