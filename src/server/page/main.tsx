import { render, type VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { AgentPage, AgentsPage } from "./agents.tsx";
import { GoalPage } from "./goal.tsx";
import { GoalsPage } from "./goals.tsx";
import { useLive } from "./live.ts";
import { Overview } from "./overview.tsx";
import { ActionFailure, Empty, Icon } from "./parts.tsx";
import { RunPage } from "./run.tsx";
import { RunsPage } from "./runs.tsx";
import { linkTo, signIn, token, usePlace } from "./session.ts";

const SECTIONS = { "": "Overview", goals: "Goals", runs: "Runs", agents: "Agents" };

function viewAt([section = "", id]: string[]): VNode {
  switch (section) {
    case "":
      return <Overview />;
    case "goals":
      return id ? <GoalPage key={id} goalKey={id} /> : <GoalsPage />;
    case "runs":
      return id ? <RunPage key={id} runId={id} /> : <RunsPage />;
    case "agents":
      return id ? <AgentPage key={id} agentId={id} /> : <AgentsPage />;
    default:
      return <Empty>There is nothing at this address.</Empty>;
  }
}

function Brand(): VNode {
  return (
    <a class="brand" href="#/">
      <Icon name="check" />
      agent-runtime
    </a>
  );
}

function SignIn(): VNode {
  const field = useRef<HTMLInputElement>(null);
  const submit = (event: Event): void => {
    event.preventDefault();
    signIn(field.current?.value ?? "");
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <Brand />
        <h1>{token() ? "That token is not valid" : "This page needs a token"}</h1>
        <p class="muted">
          Open the link that <code>agent-runtime serve</code> printed, or paste a token. A link ends when its server
          stops.
        </p>
        <input ref={field} type="password" aria-label="Token" placeholder="Token" autocomplete="off" required />
        <button type="submit" class="primary">
          Continue
        </button>
      </form>
    </main>
  );
}

function Shell({ place }: { place: string[] }): VNode {
  const { data: identity, error } = useLive<{ principal: string; tenant: string }>("/me");
  const main = useRef<HTMLElement>(null);
  const address = place.join("/");
  const shown = useRef(address);
  useEffect(() => {
    if (shown.current === address) return;
    shown.current = address;
    // As a new page would: the keyboard starts from the top of the content.
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [address]);
  if (error?.code === "unauthenticated") return <SignIn />;
  return (
    <>
      <header class="top">
        <div>
          <Brand />
          <nav aria-label="Sections">
            {Object.entries(SECTIONS).map(([section, name]) => (
              <a href={linkTo(section)} aria-current={section === place[0] ? "page" : undefined}>
                {name}
              </a>
            ))}
          </nav>
          <span
            class={`pulse ${error ? "bad" : "good"}`}
            role="status"
            title={identity && `${identity.principal} in tenant ${identity.tenant}`}
          >
            {error ? "Offline" : "Live"}
          </span>
        </div>
      </header>
      <main ref={main} tabIndex={-1} class={error ? "stale" : undefined}>
        {viewAt(place)}
      </main>
      <ActionFailure />
    </>
  );
}

function App(): VNode {
  const place = usePlace();
  return token() ? <Shell place={place} /> : <SignIn />;
}

render(<App />, document.body);
