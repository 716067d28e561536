import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Query } from "../connection.ts";
import { useLive } from "./live.ts";
import { Loaded } from "./parts.tsx";

interface Props<T> {
  path: string;
  query?: Query;
  size: number;
  cursorOf(entry: T): string;
  children: (entries: T[]) => VNode;
}

/** A long list, one live page at a time. */
export function Pages<T>({ path, query, size, cursorOf, children }: Props<T>): VNode {
  const [cursors, setCursors] = useState<string[]>([]);
  // One more than is shown tells whether there is a page after this.
  const live = useLive<T[]>(path, { ...query, before: cursors.at(-1), limit: size + 1 });
  const last = live.data?.[size] && live.data[size - 1];
  return (
    <>
      <Loaded live={live}>{(entries) => children(entries.slice(0, size))}</Loaded>
      {(last || cursors.length > 0) && (
        <nav class="actions pager" aria-label="Pages">
          <button type="button" aria-disabled={cursors.length === 0} onClick={() => setCursors(cursors.slice(0, -1))}>
            Newer
          </button>
          <button type="button" aria-disabled={!last} onClick={() => last && setCursors([...cursors, cursorOf(last)])}>
            Older
          </button>
        </nav>
      )}
    </>
  );
}
