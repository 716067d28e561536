import type { AgentManifest } from "../manifest/schema.ts";
import type { Keyring } from "./seal.ts";

export interface Launch {
  executionId: string;
  manifest: AgentManifest;
  /** To follow the path of `agent-runtime`. */
  arguments: string[];
}

/** A running worker, as its standard streams. */
export interface Compute {
  /** Never called again before it has settled. */
  write(bytes: Uint8Array): Promise<void>;
  output: AsyncIterable<Uint8Array>;
  errors: AsyncIterable<Uint8Array>;
  /** Resolves once nothing of it is left running. Called in the end however the worker fared, and maybe twice. */
  cancel(): Promise<void>;
}

/** Starts and cancels compute, and knows nothing of a run's state. */
export interface RemoteComputeLauncher {
  /** Invocations are sealed for this audience, with keys that the launcher's workers also hold. */
  readonly audience: string;
  readonly keyring: Keyring;
  launch(launch: Launch): Promise<Compute>;
}
