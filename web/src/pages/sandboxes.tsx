import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { type Query, sandboxPath } from "../api";
import { age, count, plain } from "../format";
import { Flags, flagNames, Labels, Loaded, State, Table } from "../parts";
import { useGet } from "../poll";
import { link, type Route } from "../route";
import type { Summary, SummaryPage } from "../types";

const typingMilliseconds = 200;
const states = { running: "running", paused: "paused", stopped: "stopped", removed: "removed" };

function Choice(props: {
  name: string;
  value?: string;
  choices: Record<string, string>;
  onChoose: (value: string) => void;
}): VNode {
  return (
    <select
      aria-label={props.name}
      value={props.value ?? ""}
      onChange={(event) => props.onChoose(event.currentTarget.value)}
    >
      <option value="">Any {props.name}</option>
      {Object.entries(props.choices).map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
}

function Rows({ rows, empty }: { rows: Summary[]; empty: string }): VNode {
  return (
    <Table
      name="Sandboxes"
      rows={rows}
      empty={empty}
      columns={{
        Sandbox: ({ id }) => (
          <a href={link(sandboxPath(id))}>
            <code>{id.slice(0, 12)}</code>
          </a>
        ),
        State: (row) => <State state={row.state} reason={row.end_reason} />,
        Job: ({ job }) => job && <a href={link("/sandboxes", { job })}>{plain(job)}</a>,
        Image: (row) => plain([row.image, row.workspace].filter(Boolean).join(" + ")),
        Backend: (row) => row.backend,
        Labels: (row) => <Labels labels={row.labels} />,
        Flags: (row) => <Flags counts={row.flags} />,
        Node: (row) => <code>{row.node}</code>,
        Made: (row) => age(row.created_at),
      }}
    />
  );
}

/** The server filters and pages, so the page is as quick with any number. */
export function Sandboxes({ route }: { route: Route }): VNode {
  const path = `/${route.parts[0]}`;
  const isFlagged = path === "/flagged";
  const { job, state, flag, search = "", after } = route.query;
  const filter = { job, state, flag, search };
  const narrowed = (change: Query): string => link(path, { ...filter, ...change });

  const [typed, setTyped] = useState(search);
  const searched = typed === search ? null : narrowed({ search: typed });
  useEffect(() => setTyped(search), [search]);
  useEffect(() => {
    const timer = setTimeout(() => searched && location.replace(searched), typingMilliseconds);
    return () => clearTimeout(timer);
  }, [searched]);

  const query = { ...filter, after, flag: flag ?? (isFlagged ? "any" : undefined) };
  const page = useGet<SummaryPage>("/summaries", query);
  return (
    <>
      <div class="controls">
        <input
          type="search"
          placeholder="Id, job, image or label=value"
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
        <Choice
          name="state"
          value={state}
          choices={states}
          onChoose={(value) => location.assign(narrowed({ state: value }))}
        />
        {isFlagged && (
          <Choice
            name="flag"
            value={flag}
            choices={flagNames}
            onChoose={(value) => location.assign(narrowed({ flag: value }))}
          />
        )}
        {job && <a href={narrowed({ job: "" })}>Job {plain(job)} ✕</a>}
        <output class="quiet">{page.value && `${count(page.value.total)} found`}</output>
        {after && <a href={narrowed({})}>Newest</a>}
        {page.value?.next && <a href={narrowed({ after: page.value.next })}>Older</a>}
      </div>
      <Loaded polled={page}>
        {({ items }) => (
          <Rows rows={items} empty={isFlagged ? "Nothing is flagged." : "No sandbox matches."} />
        )}
      </Loaded>
    </>
  );
}
