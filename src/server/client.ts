import type { Answer } from "../run/adapters.ts";
import type { ExecutionEngine, ExecutionHandle } from "../run/engine.ts";
import type { Cursor, RunEvent } from "../run/events.ts";
import { isUnderWay, type RunRequest, type RunResult } from "../run/runs.ts";
import type { RunFilter, RunRecord, Settings } from "../run/store/run-store.ts";
import { sleep, stopwatch } from "../support/clock.ts";
import { RuntimeError } from "../support/errors.ts";
import { LineSplitter } from "../support/lines.ts";
import { retry } from "../support/retry.ts";
import { Connection, errorIn, isTransient, path } from "./connection.ts";

/** Several of the server's heartbeats. */
const SILENCE_MS = 20_000;
const LONGEST_PAUSE_MS = 2000;

export interface ClientOptions {
  url: string;
  token: string;
  /** How long reading a run's events or result goes on trying a server that has gone. By default a minute. */
  patienceMs?: number;
}

interface Reading {
  after?: Cursor;
  /** If false, only the events so far. */
  follow?: boolean;
  signal?: AbortSignal;
}

function wireSettings({ parallel, maxTotalTokens }: Settings): object {
  return {
    execution: parallel === undefined ? undefined : { mode: "parallel", maxConcurrency: parallel },
    budget: maxTotalTokens === undefined ? undefined : { maxTotalTokens },
  };
}

/** The `ExecutionEngine` of an `agent-runtime serve`. */
export class ExecutionClient implements ExecutionEngine {
  readonly #connection: Connection;
  readonly #patienceMs: number;

  constructor({ url, token, patienceMs = 60_000 }: ClientOptions) {
    this.#connection = new Connection(url, token);
    this.#patienceMs = patienceMs;
  }

  async submit({ manifest, variables, runId, agent, ...settings }: RunRequest): Promise<ExecutionHandle> {
    const body = { manifest, variables, runId, agent, ...wireSettings(settings) };
    return { runId: (await this.#connection.data<RunRecord>("/runs", { body })).runId };
  }

  async resume({ runId, ...settings }: ExecutionHandle & Settings): Promise<ExecutionHandle> {
    await this.#connection.data(path`/runs/${runId}/resume`, { body: wireSettings(settings) });
    return { runId };
  }

  status({ runId }: ExecutionHandle): Promise<RunRecord> {
    return this.#connection.data(path`/runs/${runId}`);
  }

  list(filter: Partial<RunFilter> = {}): Promise<RunRecord[]> {
    return this.#connection.data("/runs", { query: filter });
  }

  async cancel({ runId }: ExecutionHandle): Promise<void> {
    await this.#connection.data(path`/runs/${runId}/cancel`, { body: {} });
  }

  /** Records the answer to an approval. `resume` continues the run. */
  answer({ runId }: ExecutionHandle, { approved, response }: Answer): Promise<RunRecord> {
    return this.#connection.data(path`/runs/${runId}/${approved ? "approve" : "reject"}`, { body: { response } });
  }

  async result(
    { runId }: ExecutionHandle,
    { wait = true, signal }: { wait?: boolean; signal?: AbortSignal } = {},
  ): Promise<RunResult> {
    const ask = (wait: boolean): Promise<RunResult> =>
      this.#connection.data(path`/runs/${runId}/result`, { query: { wait }, signal });
    let result = await ask(false);
    while (wait && isUnderWay(result)) {
      const outage = this.#outage();
      result = await retry(() => ask(true), outage, signal);
    }
    return result;
  }

  /** Each event once and in order: a stream that is cut is taken up again after the last event it gave. */
  async *events({ runId }: ExecutionHandle, { after, follow, signal }: Reading = {}): AsyncGenerator<RunEvent> {
    // A server that was never reached is more likely a wrong address than an outage.
    let outage = (_: unknown): number | undefined => undefined;
    for (;;) {
      const cut = new AbortController();
      let silence: ReturnType<typeof setTimeout> | undefined;
      const listen = (): void => {
        silence = setTimeout(() => cut.abort(this.#connection.unavailable("it has gone silent")), SILENCE_MS);
      };
      try {
        listen();
        const { body } = await this.#connection.send(path`/runs/${runId}/events`, {
          query: { after: after && `${after.attempt}:${after.sequence}`, follow },
          signal: signal ? AbortSignal.any([signal, cut.signal]) : cut.signal,
        });
        outage = this.#outage();
        for await (const messages of messagesIn(body)) {
          clearTimeout(silence);
          for (const { name, data } of messages) {
            if (name === "end") return;
            if (name === "error") throw errorIn(JSON.parse(data));
            const event: RunEvent = JSON.parse(data);
            after = event;
            yield event;
          }
          listen();
        }
        throw this.#connection.unavailable("the stream was cut");
      } catch (error) {
        signal?.throwIfAborted();
        const failure = error instanceof RuntimeError ? error : this.#connection.unavailable(error);
        const pauseMs = outage(failure);
        if (pauseMs === undefined) throw failure;
        await sleep(pauseMs, signal);
      } finally {
        clearTimeout(silence);
        cut.abort();
      }
    }
  }

  /** How long to pause after each failure in a row; nothing once it is time to give up. */
  #outage(): (error: unknown) => number | undefined {
    let lastedMs: (() => number) | undefined;
    return (error) => {
      lastedMs ??= stopwatch();
      const hopeful = isTransient(error) && lastedMs() < this.#patienceMs;
      return hopeful ? Math.min(LONGEST_PAUSE_MS, 20 + lastedMs()) : undefined;
    };
  }
}

/** The server-sent events that each chunk completes. One that the stream's end cuts short is left out. */
async function* messagesIn(body: Response["body"]): AsyncGenerator<{ name: string; data: string }[]> {
  const messages: { name: string; data: string }[] = [];
  let message = { name: "", data: "" };
  const lines = new LineSplitter((line) => {
    if (line.startsWith("event: ")) message.name = line.slice("event: ".length);
    else if (line.startsWith("data: ")) message.data = line.slice("data: ".length);
    else if (line === "" && message.data) {
      messages.push(message);
      message = { name: "", data: "" };
    }
  }, Number.POSITIVE_INFINITY);
  const reader = body?.getReader();
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    lines.write(chunk.value);
    yield messages.splice(0);
  }
}
