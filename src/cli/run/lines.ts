import { print } from "../output.ts";

const BACKLOG_CHARS = 2 ** 16;

/** Prints values as lines of JSON. Those that come together share a write. */
export class LineWriter {
  #waiting = "";
  #written = Promise.resolve();
  #failed = false;

  /** Whoever awaits it is held up by a slow reader, and hears of a closed one. */
  async write(value: unknown): Promise<void> {
    if (this.#failed) return this.#written;
    if (this.#waiting === "") setImmediate(() => this.flush().catch(() => (this.#failed = true)));
    this.#waiting += `${JSON.stringify(value)}\n`;
    if (this.#waiting.length > BACKLOG_CHARS) await this.flush();
  }

  flush(): Promise<void> {
    const lines = this.#waiting;
    this.#waiting = "";
    if (lines) this.#written = this.#written.then(() => print(lines));
    return this.#written;
  }
}
