import type { $ZodConfig } from "zod/v4/core";

/**
 * The provider packages check replies with zod, which first searches each schema for cycles: a tenth of a short run's
 * time. Parsed JSON has none. This is zod's own setting, made without loading it, and for this process only.
 */
export function skipCycleSearch(): void {
  const scope = globalThis as { __zod_globalConfig?: $ZodConfig };
  scope.__zod_globalConfig ??= { memoizer: { attach() {}, guard() {}, alloc: (_schema, _payload, empty) => empty } };
}
