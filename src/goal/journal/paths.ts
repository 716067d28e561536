export const MAX_JOURNAL_BYTES = 256 * 2 ** 20;

/** Where a new version of the journal at this absolute path waits until the store has committed it. */
export function stagedPath(path: string): string {
  const name = path.lastIndexOf("/") + 1;
  return `${path.slice(0, name)}.${path.slice(name)}.staged`;
}
