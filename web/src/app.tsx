import "@xterm/xterm/css/xterm.css";
import "uplot/dist/uPlot.min.css";
import "./style.css";
import { render, type VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { actIn, setToken, token } from "./api";
import { Images } from "./pages/images";
import { JobTable } from "./pages/jobs";
import { Overview } from "./pages/overview";
import { Sandboxes } from "./pages/sandboxes";
import { SignIn } from "./pages/sign_in";
import { Loaded } from "./parts";
import { useGet } from "./poll";
import { link, type Route, useRoute } from "./route";
import { SandboxPage } from "./sandbox/page";
import type { Identity, Listing } from "./types";

const sections = ["Overview", "Jobs", "Sandboxes", "Flagged", "Images"];

/** From the link that `dsec dashboard` prints. It is taken out of the address at once. */
function takeTokenFromLink(): void {
  const given = location.hash.match(/^#token=(.+)/)?.[1];
  if (!given) return;
  setToken(given);
  history.replaceState(null, "", link("/"));
}

function Page({ route }: { route: Route }): VNode {
  const [section, id, tab] = route.parts;
  if (section === "sandboxes" && id) return <SandboxPage key={id} id={id} tab={tab} />;
  if (section === "sandboxes" || section === "flagged") return <Sandboxes route={route} />;
  if (section === "jobs") return <JobTable />;
  return section === "images" ? <Images /> : <Overview />;
}

function Projects(props: { current: string; onChoose: (project: string) => void }): VNode {
  const listed = useGet<Listing<{ name: string }>>("/projects").value?.items ?? [];
  const names = new Set([props.current, ...listed.map((project) => project.name)]);
  return (
    <select
      aria-label="Project"
      value={props.current}
      onChange={(event) => props.onChoose(event.currentTarget.value)}
    >
      {[...names].sort().map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}

function SignedIn({ onToken }: { onToken: (token: string | null) => void }): VNode {
  const route = useRoute();
  const identity = useGet<Identity>("/identity");
  const status = identity.error?.status;
  if (status === 401 || status === 403) {
    return <SignIn refusal={identity.error?.message} onToken={onToken} />;
  }
  const choose = (project: string): void => {
    actIn(project);
    location.replace(link(`/${route.parts[0]}`));
    onToken(token());
  };
  const current = route.parts[0] || "overview";
  return (
    <>
      <header>
        <h1>DSec</h1>
        <nav class="tabs">
          {sections.map((name) => (
            <a
              key={name}
              href={link(`/${name.toLowerCase()}`)}
              aria-current={name.toLowerCase() === current}
            >
              {name}
            </a>
          ))}
        </nav>
        {identity.value && <Projects current={identity.value.project} onChoose={choose} />}
        <button type="button" onClick={() => onToken(null)}>
          Sign out
        </button>
      </header>
      <main>
        <Loaded polled={identity.value ? { value: identity.value } : identity}>
          {() => <Page route={route} />}
        </Loaded>
      </main>
    </>
  );
}

function App(): VNode {
  // Each change draws everything anew, so nothing of one project is shown in another.
  const [changes, setChanges] = useState(0);
  const change = (value: string | null): void => {
    setToken(value);
    setChanges((count) => count + 1);
  };
  useEffect(() => {
    const followLink = (): void => {
      if (!location.hash.startsWith("#token=")) return;
      takeTokenFromLink();
      setChanges((count) => count + 1);
    };
    addEventListener("hashchange", followLink);
    return () => removeEventListener("hashchange", followLink);
  }, []);
  return token() ? <SignedIn key={changes} onToken={change} /> : <SignIn onToken={change} />;
}

takeTokenFromLink();
render(<App />, document.body);
