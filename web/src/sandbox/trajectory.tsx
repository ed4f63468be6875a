import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { get, sandboxPath } from "../api";
import { clock, duration, plain, textOf } from "../format";
import { Badge, Loaded, Output, Some } from "../parts";
import { type Loader, usePoll } from "../poll";
import { link } from "../route";
import type { Sandbox, Step, TrajectoryPage } from "../types";

// Of those before, one with no end probably never had it seen.
const stepsAwaited = 50;
const stepsOpenAtFirst = 20;

/** Follows the steps after `start` until they fill a page of the server's. */
function follower(id: string, start: number): Loader<TrajectoryPage> {
  return async (before) => {
    if (before?.more) return before;
    const known = before?.items ?? [];
    const unfinished = known.slice(-stepsAwaited).find((step) => step.ended_at === null);
    const after = unfinished ? unfinished.number - 1 : (known.at(-1)?.number ?? start);
    const query = { after, omit_content: "true" };
    const page = await get<TrajectoryPage>(`${sandboxPath(id)}/trajectory`, query);
    return { ...page, items: [...known.filter((step) => step.number <= after), ...page.items] };
  };
}

function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function subjectOf(step: Step): string {
  const command = step.command ?? step.grade?.command;
  return (
    command?.script ?? command?.argv.map(quoted).join(" ") ?? step.file?.path ?? step.process ?? ""
  );
}

function Ending({ step }: { step: Step }): VNode | null {
  const result = step.graded?.result ?? step.result;
  if (step.error) return <Badge tone="bad">{`${step.error.cause}: ${step.error.code}`}</Badge>;
  if (step.ended_at === null) return <Badge tone="calm">no end yet</Badge>;
  if (!result) return null;
  if (result.outcome !== "exited") return <Badge tone="warn">{result.outcome}</Badge>;
  return <Badge tone={result.exit_code === 0 ? "good" : "warn"}>exit {result.exit_code}</Badge>;
}

function Details({ step, subject }: { step: Step; subject: string }): VNode {
  const result = step.graded?.result ?? step.result;
  const flags = (step.graded?.flags ?? []).map(
    (flag) =>
      `${flag.kind}: ${textOf(flag, "path")} was ${flag.change}, and ${flag.let_in ? "let in" : "left out"}`,
  );
  return (
    <>
      {(subject.length > 80 || subject.includes("\n")) && <Output text={subject} tone="command" />}
      {result && <Output text={textOf(result, "stdout")} />}
      {result && <Output text={textOf(result, "stderr")} tone="errors" />}
      {result?.truncated && <p class="quiet">The middle of its output was dropped.</p>}
      <Output text={step.error?.message ?? ""} tone="errors" />
      <Output text={flags.join("\n")} tone="errors" />
      <Output text={textOf(step, "patch")} />
      {step.forks.map((id) => (
        <a key={id} href={link(sandboxPath(id))}>
          <code>{id.slice(0, 12)} </code>
        </a>
      ))}
    </>
  );
}

function StepRow({ step }: { step: Step }): VNode {
  const [isOpen, setOpen] = useState(step.number <= stepsOpenAtFirst || step.kind === "grade");
  const subject = subjectOf(step);
  return (
    <details class="step" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span class="quiet">
          {step.number} · {clock(step.started_at)}
        </span>
        <Badge>{step.kind}</Badge>
        <code>{plain(subject.slice(0, 300))}</code>
        <Ending step={step} />
        <span class="quiet">{step.ended_at && duration(step.ended_at - step.started_at)}</span>
      </summary>
      {isOpen && <Details step={step} subject={subject} />}
    </details>
  );
}

export function TrajectoryTab({ sandbox }: { sandbox: Sandbox }): VNode {
  const [start, setStart] = useState(0);
  const page = usePoll(useMemo(() => follower(sandbox.id, start), [sandbox.id, start]));
  if (!sandbox.spec.record_trajectory) return <p class="quiet">Its steps are not recorded.</p>;
  return (
    <Loaded polled={page}>
      {({ items, more }) => (
        <>
          {items.length === 0 && <p class="quiet">It has taken no step.</p>}
          <Some of={items}>
            {(steps) => steps.map((step) => <StepRow key={step.number} step={step} />)}
          </Some>
          {more && (
            <button type="button" onClick={() => setStart(items.at(-1)?.number ?? start)}>
              Steps after {items.at(-1)?.number}
            </button>
          )}
        </>
      )}
    </Loaded>
  );
}
