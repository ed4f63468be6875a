import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Connect } from "../connection";
import { plain } from "../format";
import { Notice } from "../parts";
import type { Sandbox } from "../types";

type Action = () => Promise<Connect>;

/** Connects on request only, since that reaches into a rollout. */
function Live(props: { sandbox: Sandbox; note: string; actions: Record<string, Action> }): VNode {
  const { id, end_reason: ended } = props.sandbox;
  const frame = useRef<HTMLDivElement>(null);
  const [chosen, setChosen] = useState<{ action: Action }>();
  const [ending, setEnding] = useState("");
  useEffect(() => {
    if (!chosen) return;
    let isWanted = true;
    const onEnd = (why: string): void => void (isWanted && setEnding(why));
    setEnding("");
    const opened = chosen
      .action()
      .then((connect) => connect(frame.current as HTMLElement, id, onEnd))
      .catch((error: Error) => onEnd(error.message));
    return () => {
      isWanted = false;
      opened.then((close) => close?.());
    };
  }, [chosen, id]);
  if (ended && !chosen) return <p class="quiet">It has ended.</p>;
  return (
    <>
      <div class="controls">
        {Object.entries(props.actions).map(([name, action]) => (
          <button key={name} type="button" onClick={() => setChosen({ action })}>
            {name}
          </button>
        ))}
        <span class="quiet">{props.note}</span>
      </div>
      {ending && <Notice>{plain(ending)}</Notice>}
      <div class="live" ref={frame} hidden={!chosen} />
    </>
  );
}

export function TerminalTab({ sandbox }: { sandbox: Sandbox }): VNode {
  return (
    <Live
      sandbox={sandbox}
      note="This resumes a paused sandbox, and what you type becomes part of its trajectory."
      actions={{ "Open a shell": async () => (await import("/terminal.js")).openTerminal }}
    />
  );
}

export function ScreenTab({ sandbox }: { sandbox: Sandbox }): VNode {
  const viewer = (isViewOnly: boolean) => async (): Promise<Connect> =>
    (await import("/screen.js")).openScreen(isViewOnly);
  return (
    <Live
      sandbox={sandbox}
      note="This resumes a paused machine. Your keys and clicks are not recorded."
      actions={{ Watch: viewer(true), "Take control": viewer(false) }}
    />
  );
}
