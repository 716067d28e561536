const SIGNAL_NUMBERS = { SIGHUP: 1, SIGINT: 2, SIGTERM: 15 };

const WIND_DOWN_MS = 30_000;

let received: number | undefined;

/** From now on SIGINT, SIGTERM and SIGHUP abort the returned signal, and the command ends with 128 + n. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const [name, number] of Object.entries(SIGNAL_NUMBERS)) {
    process.on(name, () => {
      // A command that is stuck must still go. Lifelines end its children.
      setTimeout(() => process.exit(128 + number), WIND_DOWN_MS).unref();
      received ??= number;
      controller.abort(new DOMException(`interrupted by ${name}`, "AbortError"));
    });
  }
  return controller.signal;
}

export function signalExitCode(): number | undefined {
  return received && 128 + received;
}
