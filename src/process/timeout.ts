import { stopwatch } from "../support/time.ts";
import type { ProcessGroup } from "./group.ts";

/** A Task is set to stand still this long after its timeout, in case we are stopped and cannot end it. */
const BACKSTOP_MS = 1000;

const running = new Set<Timeout>();

/** The time that a command has left. With the group of a `task`, it also holds while this process is stopped. */
export class Timeout {
  #elapsedMs = stopwatch();
  #timer: Timer | undefined;

  constructor(
    private leftMs: number,
    private readonly expire: () => void,
    private readonly task?: ProcessGroup,
  ) {
    this.#timer = setTimeout(expire, leftMs);
    if (!task) return;
    task.freezeIn(leftMs + BACKSTOP_MS);
    running.add(this);
  }

  /** For a Task whose budget says when it stands still. */
  dropBackstop(): void {
    running.delete(this);
  }

  clear(): void {
    clearTimeout(this.#timer);
    this.dropBackstop();
  }

  /** Every Task stands still until `wait` returns, and that time does not count. */
  static holdAll(wait: () => void): void {
    for (const timeout of running) timeout.#hold();
    wait();
    for (const timeout of running) timeout.#resume();
  }

  #hold(): void {
    clearTimeout(this.#timer);
    this.leftMs = Math.max(0, this.leftMs - this.#elapsedMs());
    this.task?.freezeIn(0);
  }

  #resume(): void {
    this.#elapsedMs = stopwatch();
    this.#timer = setTimeout(this.expire, this.leftMs);
    this.task?.freezeIn(this.leftMs + BACKSTOP_MS);
  }
}
