/** A kilobyte that differs with the seed, and compresses worse than prose does. */
export function kilobyte(seed) {
  const blocks = Array.from({ length: 12 }, (_, block) =>
    Bun.CryptoHasher.hash("sha512", `${seed}:${block}`, "base64"),
  );
  return blocks.join(" ").slice(0, 1024);
}
