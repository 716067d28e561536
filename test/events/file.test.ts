import { describe, expect, test } from "bun:test";
import { appendFileSync, chmodSync, readdirSync, renameSync, rmSync, statSync, symlinkSync } from "node:fs";
import { JsonlSink } from "../../src/events/jsonl-sink.ts";
import { sandbox } from "../support/sandbox.ts";
import { taskBox } from "../task/setup.ts";
import { append, EVENTS, eventsIn } from "./support.ts";

const INDEX = "events.jsonl.event-index";
const sequencesIn = (box) => eventsIn(box).map(({ sequence }) => sequence);

async function boxWith(count) {
  const box = sandbox();
  for (let n = 0; n < count; n++) await append(box);
  return box;
}

describe("an events file", () => {
  test("is private, as is its index", async () => {
    const box = await boxWith(1);
    expect(readdirSync(box.dir).map((name) => statSync(box.path(name)).mode & 0o777)).toEqual([0o600, 0o600]);
  });

  test("shared by many processes numbers every event once", async () => {
    const box = taskBox();
    await Promise.all(Array.from({ length: 12 }, () => box.ok(["task", "run", ...EVENTS])));
    expect(sequencesIn(box)).toEqual(Array.from({ length: 36 }, (_, n) => n + 1));
  });

  test("cut at any byte of its last line is repaired", async () => {
    for (const wholeLines of [0, 1]) {
      for (const kept of [1, 20, 60, -2]) {
        const box = await boxWith(wholeLines + 1);
        const lines = box.read("events.jsonl").split(/(?<=\n)/);
        box.write("events.jsonl", lines.with(-1, lines.at(-1).slice(0, kept)).join(""));
        await append(box);
        expect(sequencesIn(box)).toEqual(wholeLines ? [1, 2] : [1]);
      }
    }
  });

  test.each([
    ["its last newline is missing", (box) => box.write("events.jsonl", box.read("events.jsonl").trimEnd())],
    ["a power cut left zeros", (box) => appendFileSync(box.path("events.jsonl"), Buffer.alloc(100))],
    [
      "an editor saved it",
      (box) => box.write("events.jsonl", `\ufeff${box.read("events.jsonl").replaceAll("\n", "\r\n")}\r\n`),
    ],
    ["its index is deleted", (box) => rmSync(box.path(INDEX))],
    ["its index is damaged", (box) => box.write(INDEX, "not a database".repeat(100))],
  ])("carries on when %s", async (_, mishap) => {
    const box = await boxWith(2);
    mishap(box);
    await append(box);
    expect(sequencesIn(box)).toEqual([1, 2, 3]);
  });

  test("that is rotated starts afresh", async () => {
    const box = await boxWith(2);
    renameSync(box.path("events.jsonl"), box.path("events.1"));
    await append(box);
    expect(sequencesIn(box)).toEqual([1]);
  });

  test("takes an event that it has as a duplicate, and refuses one out of sequence", async () => {
    const box = await boxWith(2);
    const sink = new JsonlSink(box.path("events.jsonl"));
    const [first] = eventsIn(box);
    expect(await sink.write([first])).toEqual({ duplicates: [first] });
    await Bun.sleep(2);
    await expect(sink.write([(await append(sandbox())).event])).rejects.toThrow("out of sequence");
    expect(sequencesIn(box)).toEqual([1, 2]);
  });

  test("stops at a size limit without losing its place", async () => {
    const box = await boxWith(1);
    expect((await append(box, "t", { maxBytes: 500 })).report.error_code).toBe("backpressure");
    await append(box, "t", { sync: true });
    expect(sequencesIn(box)).toEqual([1, 2]);
  });

  test.each([
    ["notes", () => "some notes\nof mine\n", "corrupt_data"],
    ["one line without a newline", () => "some notes", "corrupt_data"],
    ["JSON that starts like an event", () => '{"id":"mine"}', "corrupt_data"],
    ["an edited event", (text) => text.replace('"id":"w"', '"id":"x"'), "corrupt_data"],
    ["lines that end in CR alone", (text) => text.repeat(2).replaceAll("\n", "\r"), "corrupt_data"],
    ["a repeated event", (text) => text + text, "corrupt_data"],
    ["a newer version", (text) => text.replace("v1alpha1", "v2"), "unsupported_version"],
  ])("that holds %s is left untouched", async (_, change, code) => {
    const box = await boxWith(1);
    const text = change(box.read("events.jsonl"));
    box.write("events.jsonl", text);
    expect((await append(box)).report).toMatchObject({ delivered: false, error_code: code });
    expect([readdirSync(box.dir), box.read("events.jsonl")]).toEqual([["events.jsonl"], text]);
  });

  test("that was made with touch becomes private, and is written to", async () => {
    const box = sandbox({ "events.jsonl": "" });
    chmodSync(box.path("events.jsonl"), 0o644);
    await append(box);
    expect([sequencesIn(box), statSync(box.path("events.jsonl")).mode & 0o777]).toEqual([[1], 0o600]);
  });

  test("that others can read, or that is a link, is refused", async () => {
    const box = await boxWith(1);
    chmodSync(box.path("events.jsonl"), 0o640);
    expect((await append(box)).report.error_code).toBe("unavailable");
    const linked = sandbox();
    symlinkSync("elsewhere", linked.path("events.jsonl"));
    expect((await append(linked)).report.error_code).toBe("unavailable");
    expect(linked.exists("elsewhere")).toBe(false);
  });
});
