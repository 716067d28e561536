import { expect, test } from "bun:test";
import { join } from "node:path";
import { NO_BUBBLEWRAP } from "../sandbox/support.ts";
import { ROOT, sandbox } from "../support/sandbox.ts";

const SUITE = join(ROOT, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
const CLIENT = `${process.execPath} ${join(import.meta.dir, "conformance-client.ts")}`;
/** The suite's servers bind every interface, so they get a network that has only loopback. */
const ISOLATED = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"];

test.skipIf(NO_BUBBLEWRAP).each(["initialize", "tools_call", "sse-retry", "auth/client-credentials-basic"])(
  "MCP conformance: %s",
  async (scenario) => {
    const argv = [...ISOLATED, process.execPath, SUITE, "client", "--scenario", scenario, "--command", CLIENT];
    const { code, stdout, stderr } = await sandbox().spawn(argv).done;
    expect(stdout + stderr).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
    expect(code).toBe(0);
  },
);
