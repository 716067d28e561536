import { asText, isObject, parseJson } from "../language/values.ts";
import type { LoopStep } from "../manifest/schema.ts";

export interface Items {
  count: number;
  at(index: number): unknown;
  /** They came from an array, so the results form one too. */
  structured: boolean;
}

function listIn(source: unknown, delimiter: string): { list: unknown[]; structured: boolean } {
  const value = typeof source === "string" ? parseJson(source) : source;
  if (typeof source === "string" && value === undefined) {
    const pieces = source.split(delimiter).map((piece) => piece.trim());
    return { list: pieces.filter(Boolean), structured: false };
  }
  const list = isObject(value) ? Object.values(value).find(Array.isArray) : value;
  return Array.isArray(list) ? { list, structured: true } : { list: [], structured: false };
}

/** `source` is the value that the loop's `source` names, if it has one. */
export function itemsOf(loop: LoopStep["loop"], source: { value: unknown } | undefined): Items {
  if (!source) return { count: loop.maxIterations ?? 1, at: (index) => index, structured: false };
  const { list, structured } = listIn(source.value, loop.delimiter || "\n");
  return { count: Math.min(list.length, loop.maxIterations ?? Infinity), at: (index) => list[index], structured };
}

export function loopOutput({ outputMode }: LoopStep["loop"], { structured }: Items, results: unknown[]): unknown {
  if (outputMode === "final") return results.at(-1) ?? null;
  return structured ? results : results.map(asText).join("\n\n");
}
