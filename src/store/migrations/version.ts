/** The number of migrations, kept apart so that opening a current store loads none of them. */
export const SCHEMA_VERSION = 3;
