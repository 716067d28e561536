import { afterEach, describe, expect, test } from "bun:test";
import { modalProvider } from "../../src/run/sandbox/modal.ts";
import { agent } from "../run/support.ts";
import { modalStandIn } from "../support/modal-stand-in.ts";
import { freePort } from "../support/postgres.ts";
import { sandbox } from "../support/sandbox.ts";
import { behaviour, runner } from "./contract.ts";
import { code, NO_BUBBLEWRAP } from "./support.ts";

// The walls are Modal's, so the stand-in only gives each command a root of its own, as an image would.
const IMAGE = ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives"].flatMap((path) => ["--ro-bind-try", path, path]);
const PRIVATE = ["--unshare-all", "--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"];
// A child's "pipe" is a socket, which cannot be opened as /dev/stdout; in a container it is a real pipe.
const ON_PIPES = ["/bin/bash", "-c", 'set -o pipefail; { "$@" 2>&1 >&3 | cat >&2; } 3>&1 | cat', "sh"];

describe.skipIf(NO_BUBBLEWRAP)("Modal's stand-in", () => {
  const localCommand = (argv) => [
    Bun.which("bwrap"),
    ...IMAGE,
    ...PRIVATE,
    "--setenv",
    "PATH",
    "/usr/bin:/bin",
    ...ON_PIPES,
    ...argv,
  ];
  const client = modalStandIn({ localCommand });
  const provider = () => modalProvider({ client, app: "tests", images: { shell: "busybox:1" } });
  afterEach(() => expect(client.created.filter(({ terminated }) => !terminated)).toEqual([]));
  behaviour(provider);

  test("is asked for the image, the limits, a closed network and no secret", async () => {
    await runner(provider)("shell", "true", { limits: { memoryMb: 96, cpus: 2 } });
    const { app, image, params } = client.created.at(-1);
    expect([app, image, params.env]).toEqual(["tests", "busybox:1", undefined]);
    expect(params).toMatchObject({ blockNetwork: true, cpuLimit: 2, memoryLimitMiB: 96, secrets: [] });
  });
});

test("without Modal's credentials, a run is refused before it starts", async () => {
  const box = sandbox({
    "a.json": agent([code("c", "python", "")]),
    "agent-runtime.config.json": { version: "1.0", sandbox: { provider: "modal" } },
  });
  const env = { MODAL_SERVER_URL: `http://127.0.0.1:${freePort()}` };
  expect((await box.run(["run", "a.json"], { env })).error.message).toContain("Modal needs MODAL_TOKEN_ID");
});
