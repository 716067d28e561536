import { connect, createServer } from "node:net";

/** A relay to a loopback port that counts how often a client speaks again after being answered. */
export async function countingRelay(port) {
  const relay = { trips: 0 };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: "127.0.0.1", port, noDelay: true });
    let answered = true;
    client.on("data", () => {
      if (answered) relay.trips++;
      answered = false;
    });
    upstream.on("data", () => {
      answered = true;
    });
    for (const socket of [client, upstream]) socket.on("error", () => {}).unref();
    client.pipe(upstream).pipe(client);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve).unref());
  return Object.assign(relay, { port: server.address().port });
}
