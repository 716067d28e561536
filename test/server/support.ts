import { HttpEngine } from "../../src/index.ts";
import { BINARY } from "../support/sandbox.ts";

/** Starts `serve` in the sandbox. Dispose of it, or call `stop`. */
export async function served(box, flags = [], env = {}) {
  const child = Bun.spawn([BINARY, "serve", ...flags], { cwd: box.dir, env: { ...box.env, ...env }, stderr: "pipe" });
  const { value: line } = await child.stdout.getReader().read();
  if (!line) throw new Error(`serve exited: ${await child.stderr.text()}`);
  const { url, token } = JSON.parse(Buffer.from(line).toString());

  /** A `body` makes it a POST. Resolves to the status beside the response's own fields. */
  async function call(path, { body, as = token, headers, ...init } = {}) {
    const response = await fetch(url + path, {
      method: body === undefined ? "GET" : "POST",
      body: body?.constructor === Object ? JSON.stringify(body) : body,
      headers: { ...(as && { authorization: `Bearer ${as}` }), ...headers },
      ...init,
    });
    const json = response.headers.get("content-type")?.includes("json");
    return { status: response.status, ...(json ? await response.json() : { text: await response.text() }) };
  }

  async function stop(signal = "SIGTERM") {
    child.kill(signal);
    return child.exited;
  }

  return {
    url,
    token,
    pid: child.pid,
    link: `${url}/#token=${token}`,
    engine: new HttpEngine({ url, token }),
    call,
    async data(path, body) {
      const { data, status, message } = await call(path, { body });
      if (status !== 200) throw new Error(`${path} answered ${status}: ${message}`);
      return data;
    },
    /** A run command against this server. */
    cli: (...args) => box.run(["run", ...args, "--server", url], { env: { AGENT_RUNTIME_TOKEN: token } }),
    stop,
    [Symbol.asyncDispose]: () => stop(),
  };
}

export async function tokenFor(box, principal, flags = []) {
  return (await box.ok(["governance", "token", "issue", principal, ...flags])).json.token;
}

export async function endpointsOf(server) {
  const { paths } = await server.call("/openapi.json");
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })),
  );
}
