import { type Statement, sql } from "../../store/sql.ts";
import type { Store } from "../../store/store.ts";
import { clipStart } from "../../support/text.ts";
import { reportIn } from "./reports.ts";
import { type TurnEnding, type TurnId, updateTurn } from "./turns.ts";

const HEAD_BYTES = 2 ** 20;
const TAIL_BYTES = 64 * 1024;
const MAX_REPORTS = 1000;
const MAX_REPORT_BYTES = 4 * 2 ** 20;
const SAVE_DELAY_MS = 250;

/** What an agent prints in one turn, saved as it comes, so that a driver that is killed loses none of its reports. */
export class Transcript {
  readonly #reports = new Set<string>();
  readonly #hasher = new Bun.CryptoHasher("sha256");
  #reportBytes = 0;
  #reportsSaved = 0;
  #bytes = 0;
  #unsaved = "";
  #tail = "";
  #pieces = 0;
  #timer: Timer | undefined;
  #saving: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly store: Store,
    private readonly id: TurnId,
    private readonly onLine: (line: string) => void,
  ) {}

  /** A line of the agent's own words, which may be a report. */
  say(line: string): void {
    const report = reportIn(line);
    if (
      report &&
      !this.#reports.has(report) &&
      this.#reports.size < MAX_REPORTS &&
      this.#reportBytes < MAX_REPORT_BYTES
    ) {
      this.#reports.add(report);
      this.#reportBytes += report.length;
    }
    this.note(line);
  }

  /** A line to keep and show, but not to act on. */
  note(line: string): void {
    const text = `${line}\n`;
    this.#hasher.update(text);
    if (this.#bytes < HEAD_BYTES) this.#unsaved += text;
    else this.#tail += text;
    if (this.#tail.length > 4 * TAIL_BYTES) this.#tail = this.#tail.slice(-2 * TAIL_BYTES);
    this.#bytes += text.length;
    // A failure surfaces when the turn ends, which waits for every save.
    this.#timer ??= setTimeout(() => this.#save([]).catch(() => {}), SAVE_DELAY_MS);
    this.onLine(line);
  }

  async end(ending: Omit<TurnEnding, "output_digest">): Promise<void> {
    const kept = clipStart(this.#tail, TAIL_BYTES);
    this.#unsaved += kept === this.#tail ? kept : `[output left out]\n${kept}`;
    const whole: TurnEnding = { ...ending, output_digest: `sha256:${this.#hasher.digest("hex")}` };
    await this.#save([updateTurn(this.id, sql`ending = ${JSON.stringify(whole)}`)]);
  }

  #save(statements: Statement[]): Promise<unknown> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const { goal, turn } = this.id;
    if (this.#unsaved) {
      statements.push(sql`INSERT INTO goal_turn_output (goal, turn, piece, content)
        VALUES (${goal}, ${turn}, ${this.#pieces++}, ${Buffer.from(this.#unsaved)})`);
    }
    if (this.#reports.size > this.#reportsSaved) {
      statements.push(updateTurn(this.id, sql`reports = ${JSON.stringify([...this.#reports])}`));
    }
    this.#unsaved = "";
    this.#reportsSaved = this.#reports.size;
    if (statements.length > 0) this.#saving = this.#saving.then(() => this.store.batch(statements));
    return this.#saving;
  }
}
