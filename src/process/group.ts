import { closeSync, writeSync } from "node:fs";
import type { Subprocess } from "bun";
import { openPipe } from "./libc.ts";
import { endOrphans, kill, ownChildren } from "./orphans.ts";

export const LIFELINE_NAME = "agent-runtime-lifeline";

// Reads the group's id, then waits for end of input, which comes only when we die. It also kills whatever still
// writes to the group's output (descriptor 3), which covers dying before the id was sent.
const LIFELINE = `read group; read _
[ -z "$group" ] || kill -9 "-$group"
[ -p /dev/fd/3 ] && for output in /proc/[0-9]*/fd/[12]; do
  [ "$output" -ef /dev/fd/3 ] && pid=\${output#/proc/} && pid=\${pid%%/*} && kill -9 "-$pid" "$pid"
done
[ -z "$1" ] || echo > "$1"`;

// A command that shares our output could not be found that way, so it sends its own id before it starts.
const ANNOUNCED = ["/bin/sh", "-c", 'echo $$ >&3 && exec "$@" 3>&-', "sh"];

export interface Command {
  /** The first is a path; nothing is looked up. */
  argv: string[];
  cwd: string;
  /** The child's whole environment. */
  env: Record<string, string>;
  /** A file to create if this process is killed, once the group has been too. Its time says when that was. */
  deathMarker?: string;
}

/** A descriptor, or what to do in place of one. */
type Stream = number | "inherit" | "ignore" | "pipe";

export interface Streams {
  stdin: Stream | Uint8Array;
  stdout: Stream;
  stderr: Stream;
  /** The reading end of the pipe that `stdout` writes to, if it is one. */
  outputPipe?: number;
}

export interface Group {
  leader: Subprocess;
  /** Kills the leader and everything it started. Call it once the leader has exited, too. */
  end(): Promise<void>;
}

let liveGroups = 0;

function track(child: Subprocess): Subprocess {
  ownChildren.add(child.pid);
  child.exited.then(() => ownChildren.delete(child.pid));
  return child;
}

/** The one way to spawn: in a session of its own, which does not outlive this process even if that is killed. */
export function startGroup({ argv, cwd, env, deathMarker = "" }: Command, { outputPipe, ...streams }: Streams): Group {
  const wire = openPipe();
  let lifeline: Subprocess | undefined;
  const cutLifeline = (): void => {
    lifeline?.kill("SIGKILL");
    closeSync(wire.write);
    closeSync(wire.read);
  };
  let leader: Subprocess;
  try {
    lifeline = track(
      Bun.spawn(["/bin/sh", "-c", LIFELINE, `${LIFELINE_NAME}-${process.pid}`, deathMarker], {
        cwd: "/",
        env: {},
        detached: true,
        stdio: [wire.read, "ignore", "ignore", outputPipe ?? "ignore"],
      }),
    );
    lifeline.unref();
    const options = { cwd, env, detached: true };
    if (streams.stdout === "inherit") {
      const { stdin, stdout, stderr } = streams;
      leader = track(Bun.spawn([...ANNOUNCED, ...argv], { ...options, stdio: [stdin, stdout, stderr, wire.write] }));
    } else {
      leader = track(Bun.spawn(argv, { ...options, ...streams }));
      writeSync(wire.write, `${leader.pid}\n`);
    }
  } catch (error) {
    cutLifeline();
    throw error;
  }
  liveGroups++;

  const end = async (): Promise<void> => {
    kill(-leader.pid);
    await leader.exited;
    liveGroups--;
    // An orphan does not say which group it came from, so the last group to end takes them all.
    await endOrphans(() => liveGroups > 0);
    cutLifeline();
  };
  let ending: Promise<void> | undefined;
  return { leader, end: () => (ending ??= end()) };
}
