// Stands in for Modal's client, and runs each sandbox's command on this machine. The compiler holds it to the SDK's types.
import type { App, Image, ModalReadStream, ModalWriteStream, SandboxCreateParams, Secret } from "modal";
import type { ModalApi, ModalProcess, ModalSandbox } from "../../src/run/remote/modal.ts";

const MAX_MESSAGE_BYTES = 4 * 2 ** 20;

export interface CreatedSandbox {
  app: string;
  image: string;
  params: SandboxCreateParams;
  terminated: boolean;
  child?: Bun.Subprocess;
}

interface Options {
  /** The variables of each named secret. */
  secrets?: Record<string, Record<string, string>>;
  /** What to run here in place of the command in the image. */
  localCommand(argv: string[], params: SandboxCreateParams): string[];
  cwd?: string;
}

function readable(stream: ReadableStream<Uint8Array>): ModalReadStream<Uint8Array> {
  return Object.assign(stream, {
    readText: () => new Response(stream).text(),
    readBytes: () => new Response(stream).bytes(),
  });
}

function writable(sink: Bun.FileSink): ModalWriteStream<Uint8Array> {
  const stream = new WritableStream<Uint8Array>({
    async write(chunk) {
      if (chunk.length > MAX_MESSAGE_BYTES) throw new Error("RESOURCE_EXHAUSTED: message larger than max");
      await sink.write(chunk);
      await sink.flush();
    },
  });
  // As in the SDK, a write that overlaps another finds the stream locked.
  async function writeBytes(bytes: Uint8Array): Promise<void> {
    const writer = stream.getWriter();
    await writer.write(bytes).finally(() => writer.releaseLock());
  }
  return Object.assign(stream, { writeBytes, writeText: (text: string) => writeBytes(Buffer.from(text)) });
}

/** What the SDK refuses before it calls the service. */
function refuseInvalid(params: SandboxCreateParams): void {
  const faults = [
    params.blockNetwork && params.outboundDomainAllowlist && "an allowlist cannot be used with blockNetwork",
    [params.timeoutMs, params.idleTimeoutMs].some((ms = 0) => ms % 1000) && "timeouts must be whole seconds",
    params.cpuLimit && !params.cpu && "cpuLimit needs cpu",
    params.memoryLimitMiB && !params.memoryMiB && "memoryLimitMiB needs memoryMiB",
  ].filter(Boolean);
  if (faults.length > 0) throw new Error(faults.join("; "));
}

export function modalStandIn({ secrets = {}, localCommand, cwd }: Options): ModalApi & { created: CreatedSandbox[] } {
  const created: CreatedSandbox[] = [];

  function sandboxFor(record: CreatedSandbox): ModalSandbox {
    const { params } = record;
    function terminate(): Promise<void>;
    function terminate(params: { wait: true }): Promise<number>;
    async function terminate(): Promise<unknown> {
      record.child?.kill("SIGKILL");
      const code = (await record.child?.exited) ?? 0;
      record.terminated = true;
      return code;
    }
    return {
      terminate,
      async exec(argv): Promise<ModalProcess> {
        const env = Object.assign({}, params.env, ...(params.secrets ?? []).map(({ name = "" }) => secrets[name]));
        const child = Bun.spawn(localCommand(argv, params), { cwd, env, stdin: "pipe", stderr: "pipe" });
        record.child = child;
        return {
          stdin: writable(child.stdin),
          stdout: readable(child.stdout),
          stderr: readable(child.stderr),
          closeStdin: async () => void (await child.stdin.end()),
          wait: () => child.exited,
        };
      },
    };
  }

  return {
    created,
    apps: { fromName: async (name) => ({ name }) as App },
    images: { fromRegistry: (tag) => ({ imageId: tag }) as Image },
    secrets: {
      async fromName(name) {
        if (!secrets[name]) throw new Error(`Secret '${name}' not found`);
        return { name } as Secret;
      },
    },
    sandboxes: {
      async create(app, image, params = {}) {
        refuseInvalid(params);
        const record = { app: app.name ?? "", image: image.imageId, params, terminated: false };
        created.push(record);
        return sandboxFor(record);
      },
    },
  };
}
