import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { count, plain } from "./format";
import type { Polled } from "./poll";
import type { Counts } from "./types";

const rowsAtOnce = 200;
const longestOutput = 40_000;

export const flagNames: Record<string, string> = {
  grade_flag: "grade flag",
  lookup_denied: "lookup denied",
  connection_denied: "connection denied",
  package_denied: "package denied",
  wrecked: "wrecked",
};

type Children = { children: ComponentChildren };

export function Notice({ children }: Children): VNode {
  return (
    <p class="notice" role="alert">
      {children}
    </p>
  );
}

/** The last value stays in view beneath an error. */
export function Loaded<T>(props: {
  polled: Polled<T>;
  children: (value: T) => ComponentChildren;
}): VNode {
  const { value, error } = props.polled;
  const silent = (value as { unanswered?: string[] } | undefined)?.unanswered ?? [];
  return (
    <>
      {error && <Notice>{plain(error.message)}</Notice>}
      {silent.length > 0 && <Notice>These nodes did not answer: {silent.join(", ")}</Notice>}
      {value === undefined ? !error && <p class="quiet">Loading…</p> : props.children(value)}
    </>
  );
}

export function Tile(props: { name: string; value: string; note: string }): VNode {
  return (
    <section class="tile" aria-label={props.name}>
      <h3>{props.name}</h3>
      <strong>{props.value}</strong>
      <span class="quiet">{props.note}</span>
    </section>
  );
}

export function Badge(props: Children & { tone?: string }): VNode {
  return <span class={`badge ${props.tone ?? ""}`}>{props.children}</span>;
}

export function State(props: { state: string; reason: string | null }): VNode {
  const isNotable = props.reason !== null && props.reason !== "stopped";
  const tone = { running: "good", paused: "calm" }[props.state] ?? (isNotable ? "warn" : "");
  return <Badge tone={tone}>{isNotable ? `${props.state}: ${props.reason}` : props.state}</Badge>;
}

export function Flags({ counts }: { counts: Counts }): VNode {
  const shown = Object.entries(flagNames).filter(([kind]) => counts[kind]);
  return (
    <>
      {shown.map(([kind, name]) => (
        <Badge key={kind} tone="bad">
          {name} × {count(counts[kind] ?? 0)}
        </Badge>
      ))}
    </>
  );
}

export function Labels({ labels }: { labels: Record<string, string> }): VNode {
  return (
    <>
      {Object.entries(labels).map(([name, value]) => (
        <Badge key={name}>{plain(`${name}=${value.slice(0, 200)}`)}</Badge>
      ))}
    </>
  );
}

export function Meter(props: Children & { used: number; of: number }): VNode {
  return (
    <>
      <meter value={props.of > 0 ? props.used / props.of : 0} high={0.85} optimum={0} />{" "}
      {props.children}
    </>
  );
}

export function Output({ text, tone }: { text: string; tone?: string }): VNode | null {
  const half = longestOutput / 2;
  const skipped = text.length - longestOutput;
  const shown =
    skipped > 0
      ? `${text.slice(0, half)}\n[${count(skipped)} characters are not shown]\n${text.slice(-half)}`
      : text;
  return text ? <pre class={tone}>{plain(shown)}</pre> : null;
}

/** Draws a long list a part at a time. */
export function Some<T>(props: { of: T[]; children: (items: T[]) => ComponentChildren }): VNode {
  const [shown, setShown] = useState(rowsAtOnce);
  return (
    <>
      {props.children(props.of.slice(0, shown))}
      {props.of.length > shown && (
        <button type="button" onClick={() => setShown(shown + rowsAtOnce)}>
          Show more of the {count(props.of.length)}
        </button>
      )}
    </>
  );
}

/** Each column is its heading and what a row has there. */
export function Table<T>(props: {
  name: string;
  rows: T[];
  empty: string;
  columns: Record<string, (row: T) => ComponentChildren>;
}): VNode {
  const columns = Object.entries(props.columns);
  if (props.rows.length === 0) return <p class="quiet">{props.empty}</p>;
  return (
    <Some of={props.rows}>
      {(rows) => (
        <table aria-label={props.name}>
          <thead>
            <tr>
              {columns.map(([heading]) => (
                <th key={heading}>{heading}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((row, index) => (
              // biome-ignore lint/suspicious/noArrayIndexKey: a row has no state
              <tr key={index}>
                {columns.map(([heading, cell]) => (
                  <td key={heading}>{cell(row)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Some>
  );
}
