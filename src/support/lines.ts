/** Cuts a stream of bytes into lines of text. What a line has beyond `maxLength` characters is dropped. */
export class LineSplitter {
  readonly #decoder = new TextDecoder();
  #partial = "";

  constructor(
    private readonly onLine: (line: string) => void,
    private readonly maxLength: number,
  ) {}

  write(chunk: Uint8Array): void {
    const pieces = this.#decoder.decode(chunk, { stream: true }).split("\n");
    for (const [index, piece] of pieces.entries()) {
      if (index > 0) this.#emit();
      this.#partial += piece.slice(0, this.maxLength - this.#partial.length);
    }
  }

  end(): void {
    if (this.#partial) this.#emit();
  }

  #emit(): void {
    this.onLine(this.#partial);
    this.#partial = "";
  }
}
