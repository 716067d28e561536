// An OTLP/HTTP receiver. It decodes protobuf by the field numbers of opentelemetry-proto, apart from the SDK's code.

/** A message's values by field number: integers as BigInt, all else as bytes. */
function fieldsOf(bytes = Buffer.alloc(0)) {
  const fields = {};
  let at = 0;
  const varint = () => {
    let value = 0n;
    for (let shift = 0n, byte = 128; byte >= 128; shift += 7n) {
      byte = bytes[at++];
      value |= BigInt(byte & 127) << shift;
    }
    return value;
  };
  const take = (length) => {
    at += length;
    return bytes.subarray(at - length, at);
  };
  const readers = { 0: varint, 1: () => take(8), 2: () => take(Number(varint())), 5: () => take(4) };
  while (at < bytes.length) {
    const tag = Number(varint());
    fields[tag >> 3] ??= [];
    fields[tag >> 3].push(readers[tag & 7]());
  }
  return fields;
}

function anyValue(bytes) {
  const { 1: text, 2: flag, 3: integer, 4: double, 5: array } = fieldsOf(bytes);
  if (array) return fieldsOf(array[0])[1].map(anyValue);
  if (integer) return Number(BigInt.asIntN(64, integer[0]));
  return text?.[0].toString() ?? double?.[0].readDoubleLE() ?? flag[0] === 1n;
}

function attributesOf(list = []) {
  return Object.fromEntries(
    list.map((pair) => fieldsOf(pair)).map((pair) => [pair[1][0].toString(), anyValue(pair[2][0])]),
  );
}

function protobufSpans(body) {
  return fieldsOf(body)[1].flatMap((resourceSpans) => {
    const { 1: resource, 2: scopes } = fieldsOf(resourceSpans);
    return scopes
      .flatMap((scope) => fieldsOf(scope)[2].map((span) => fieldsOf(span)))
      .map((span) => ({
        traceId: span[1][0].toHex(),
        spanId: span[2][0].toHex(),
        parentSpanId: span[4]?.[0].toHex(),
        name: span[5][0].toString(),
        start: span[7][0].readBigUInt64LE(),
        end: span[8][0].readBigUInt64LE(),
        attributes: attributesOf(span[9]),
        failed: fieldsOf(span[15]?.[0])[3]?.[0] === 2n,
        resource: attributesOf(fieldsOf(resource[0])[1]),
      }));
  });
}

export function otlpReceiver(status = 200) {
  const requests = [];
  const spans = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const body = Buffer.from(await request.arrayBuffer());
      const headers = request.headers.toJSON();
      requests.push({ path: new URL(request.url).pathname, headers, text: body.toString() });
      if (headers["content-type"] === "application/x-protobuf") spans.push(...protobufSpans(body));
      else spans.push(...JSON.parse(body).resourceSpans.flatMap((r) => r.scopeSpans.flatMap((s) => s.spans)));
      return new Response("", { status });
    },
  });
  return {
    url: server.url.origin,
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: server.url.origin },
    requests,
    spans,
    /** Each span as the names from its root down to it, in the order in which they ended. */
    paths() {
      const pathOf = (span) => {
        const parent = span.parentSpanId && spans.find(({ spanId }) => spanId === span.parentSpanId);
        return `${span.parentSpanId ? `${pathOf(parent)}/` : ""}${span.name.replace("agent_runtime.", "")}`;
      };
      return spans.map(pathOf);
    },
    [Symbol.dispose]: () => void server.stop(true),
  };
}
