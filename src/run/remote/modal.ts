// The one way in which we use Modal: a new sandbox that runs one command.
import type { App, ContainerProcess, Image, ModalClient, Sandbox, SandboxCreateParams } from "modal";
import { wrapError } from "../../support/errors.ts";
import type { Compute } from "./launcher.ts";

/** The part of the SDK's client that is used. */
export interface ModalApi {
  apps: Pick<ModalClient["apps"], "fromName">;
  images: Pick<ModalClient["images"], "fromRegistry">;
  secrets: Pick<ModalClient["secrets"], "fromName">;
  sandboxes: { create(app: App, image: Image, params?: SandboxCreateParams): Promise<ModalSandbox> };
}

export interface ModalSandbox extends Pick<Sandbox, "terminate"> {
  exec(command: string[], params: { mode: "binary" }): Promise<ModalProcess>;
}

export type ModalProcess = Pick<ContainerProcess<Uint8Array>, "stdin" | "stdout" | "stderr" | "closeStdin" | "wait">;

export interface ModalOptions {
  /** By default the SDK's own, which signs in with MODAL_TOKEN_ID and MODAL_TOKEN_SECRET or with ~/.modal.toml. */
  client?: ModalApi;
  /** The Modal app that holds the sandboxes. It is created if need be. */
  app?: string;
}

interface Order extends Omit<SandboxCreateParams, "command" | "secrets"> {
  image: string;
  argv: string[];
  /** The names of Modal secrets, whose variables the command gets. */
  secrets?: string[];
}

/** Ends a sandbox whose command has ended, if we have died before ending it ourselves. */
const IDLE_TIMEOUT_MS = 60_000;

/** Each write is one gRPC message, and those have a limit. */
const MAX_WRITE_BYTES = 2 ** 20;

let sdkClient: Promise<ModalClient> | undefined;

function defaultClient(): Promise<ModalClient> {
  sdkClient ??= import("modal").then((sdk) => new sdk.ModalClient());
  return sdkClient;
}

/** Found without calling the service. */
export async function credentialsProblem(): Promise<string | undefined> {
  const { tokenId, oauthRefreshToken } = (await defaultClient()).profile;
  return tokenId || oauthRefreshToken
    ? undefined
    : "Modal needs MODAL_TOKEN_ID and MODAL_TOKEN_SECRET, or ~/.modal.toml";
}

async function writeTo({ stdin }: ModalProcess, bytes: Uint8Array): Promise<void> {
  for (let at = 0; at < bytes.length; at += MAX_WRITE_BYTES)
    await stdin.writeBytes(bytes.subarray(at, at + MAX_WRITE_BYTES));
}

export async function startOnModal(
  { client: given, app = "agent-runtime" }: ModalOptions,
  { image, argv, secrets = [], ...params }: Order,
): Promise<Compute & { command: ModalProcess }> {
  let sandbox: ModalSandbox | undefined;
  let ending: Promise<unknown> | undefined;
  const end = async (): Promise<void> => {
    ending ??= sandbox?.terminate({ wait: true });
    await ending;
  };
  try {
    const client: ModalApi = given ?? (await defaultClient());
    sandbox = await client.sandboxes.create(
      await client.apps.fromName(app, { createIfMissing: true }),
      client.images.fromRegistry(image),
      {
        ...params,
        idleTimeoutMs: IDLE_TIMEOUT_MS,
        secrets: await Promise.all(secrets.map((name) => client.secrets.fromName(name))),
      },
    );
    const command = await sandbox.exec(argv, { mode: "binary" });
    return {
      command,
      write: (bytes) => writeTo(command, bytes),
      output: command.stdout,
      errors: command.stderr,
      cancel: end,
    };
  } catch (error) {
    await end().catch(() => {});
    throw wrapError(error, "compute_failed", `Modal did not start ${image}`);
  }
}
