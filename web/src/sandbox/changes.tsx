import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type ApiError, call, sandboxPath } from "../api";
import { plain, size, textOf } from "../format";
import { Badge, Loaded, Output, Table } from "../parts";
import type { Polled } from "../poll";
import type { Changes, Sandbox } from "../types";

const tones: Record<string, string> = { added: "good", changed: "warn", deleted: "bad" };

function Listed({ changes }: { changes: Changes }): VNode {
  return (
    <>
      <Table
        name="Changes"
        rows={changes.items}
        empty="Nothing has changed."
        columns={{
          Change: ({ kind }) => <Badge tone={tones[kind]}>{kind}</Badge>,
          Path: (change) => <code>{plain(textOf(change, "path"))}</code>,
          Kind: (change) => change.file_kind,
          Size: (change) => change.file_kind === "file" && size(change.size),
        }}
      />
      <Output text={textOf(changes, "patch")} />
    </>
  );
}

/** On request only: reading them holds the sandbox still, and resumes a paused one. */
export function ChangesTab({ sandbox }: { sandbox: Sandbox }): VNode {
  const [read, setRead] = useState<Polled<Changes>>();
  const ask = (patch: boolean): void => {
    setRead({});
    call<Changes>("POST", `${sandboxPath(sandbox.id)}/changes`, { patch }).then(
      (value) => setRead({ value }),
      (error: ApiError) => setRead({ error }),
    );
  };
  if (sandbox.state === "removed" && !read) {
    return <p class="quiet">Its disk is gone. A grade in its trajectory has the patch.</p>;
  }
  return (
    <>
      <div class="controls">
        <button type="button" onClick={() => ask(false)}>
          List the changes
        </button>
        <button type="button" onClick={() => ask(true)}>
          With a patch
        </button>
        <span class="quiet">This freezes the sandbox briefly, and resumes it if it is paused.</span>
      </div>
      {read && <Loaded polled={read}>{(changes) => <Listed changes={changes} />}</Loaded>}
    </>
  );
}
