// Small pieces that every view uses. Whatever they are given is rendered as text, never as markup.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../../support/errors.ts";
import { ago, withoutEscapes } from "./format.ts";
import { type Live, refresh } from "./live.ts";

export type Tone = "good" | "bad" | "waiting" | "busy" | "quiet";

const ICONS = {
  check: "m4 8.4 2.7 2.7L12 5.2",
  cross: "m5 5 6 6m0-6-6 6",
  pause: "M6 4.5v7m4-7v7",
  question: "M6 6.2a2 2 0 1 1 2.9 1.8c-.6.3-.9.7-.9 1.3m0 2.2v.1",
  hand: "M8 4.2v4.6m0 2.7v.1",
  chevron: "m6 4 4 4-4 4",
  none: "",
};

export function Icon({ name }: { name: keyof typeof ICONS }): VNode {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

export function Badge({ tone, children }: { tone: Tone; children: string }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Ago({ at }: { at: number | string }): VNode {
  const date = new Date(at);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {ago(date.getTime())}
    </time>
  );
}

/** A line of short facts. Those that are absent are left out. */
export function Facts({ of }: { of: ComponentChildren[] }): VNode {
  return (
    <span class="facts">
      {of.filter(Boolean).map((fact) => (
        <span>{fact}</span>
      ))}
    </span>
  );
}

export function Section(props: { title: string; aside?: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <section aria-label={props.title}>
      <header class="section-head">
        <h2>{props.title}</h2>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
}

export function Title(props: {
  name: string;
  badge?: VNode;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}): VNode {
  return (
    <header class="title">
      <div>
        <div class="title-line">
          <h1>{props.name}</h1>
          {props.badge}
        </div>
        {props.children}
      </div>
      {props.actions && <div class="actions">{props.actions}</div>}
    </header>
  );
}

export function Empty({ command, children }: { command?: string; children: string }): VNode {
  return (
    <div class="empty">
      <p>{children}</p>
      {command && <code class="command">{command}</code>}
    </div>
  );
}

/** It keeps to its end as it grows, like a terminal, unless `fromTop`. */
export function Output({ text, label, fromTop }: { text: string; label: string; fromTop?: boolean }): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and the keyboard must be able to scroll it.
    <section class={fromTop ? "output" : "output tail"} tabIndex={0} aria-label={label}>
      <pre>{withoutEscapes(text).trimEnd()}</pre>
    </section>
  );
}

export function Loaded<T>({ live, children }: { live: Live<T>; children: (data: T) => VNode }): VNode {
  if (live.data !== undefined && live.error?.code !== "not_found") return children(live.data);
  return live.error ? <Empty>{live.error.message}</Empty> : <div class="loading" aria-busy="true" />;
}

interface ActionProps {
  run(): Promise<unknown>;
  kind?: "primary" | "danger";
  /** Asked first, for what cannot be undone. */
  question?: string;
  children: string;
}

export function Action({ run, kind, question, children }: ActionProps): VNode {
  const [busy, setBusy] = useState(false);
  async function act(): Promise<void> {
    if (busy || (question && !confirm(question))) return;
    setBusy(true);
    announce(await run().then(() => "", messageOf));
    setBusy(false);
    refresh();
  }
  return (
    <button type="button" class={kind} aria-disabled={busy} onClick={act}>
      {children}
    </button>
  );
}

let announce = (_: string): void => {};

/** Why the last action failed. It lives apart from the button, which the action itself may have removed. */
export function ActionFailure(): VNode {
  const [message, setMessage] = useState("");
  announce = setMessage;
  return (
    <div role="alert">
      {message && (
        <div class="toast">
          <p>{message}</p>
          <button type="button" onClick={() => setMessage("")}>
            Dismiss
          </button>
        </div>
      )}
    </div>
  );
}
