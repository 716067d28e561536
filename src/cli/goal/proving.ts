import type { ProvingOptions } from "../../goal/operations.ts";
import { interruption } from "../signals.ts";

/** For a command that may turn out to run checks. It pays for loading the means only if it does. */
export function proving(): ProvingOptions {
  return {
    signal: interruption(),
    onCheck: async () => (await import("../../process/orphans.ts")).adoptOrphans(),
  };
}
