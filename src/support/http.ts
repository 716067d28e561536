import { now } from "./clock.ts";

/** The wait that a response asks for: `Retry-After` in seconds or as a date, or the finer `Retry-After-Ms`. */
export function retryAfterMs(headers: Headers): number | undefined {
  const header = headers.get("retry-after") ?? "";
  const amount = (text: string | null): number => (/^\d+(\.\d+)?$/.test(text ?? "") ? Number(text) : Number.NaN);
  const date = /^[A-Z]/.test(header) ? Date.parse(header) : Number.NaN;
  const ms = [amount(headers.get("retry-after-ms")), amount(header) * 1000, date - now()].find(Number.isFinite);
  return ms === undefined ? undefined : Math.max(0, Math.ceil(ms));
}
