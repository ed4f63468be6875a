import type { ComponentChildren, VNode } from "preact";
import { sandboxPath } from "../api";
import { age, duration, plain, size } from "../format";
import { Flags, Labels, Loaded, Output, State } from "../parts";
import { useGet } from "../poll";
import { link } from "../route";
import type { EventLog, Sandbox } from "../types";
import { ChangesTab } from "./changes";
import { EventsTab } from "./events";
import { ScreenTab, TerminalTab } from "./live";
import { TrajectoryTab } from "./trajectory";

const MiB = 2 ** 20;

function Facts({ sandbox, annotations }: { sandbox: Sandbox; annotations: object }): VNode {
  const { spec, usage, forked_from: parent } = sandbox;
  const images = [spec.container_image, spec.workspace, ...spec.toolkits].filter(Boolean);
  const facts: Record<string, ComponentChildren> = {
    Image: plain(images.join(" + ")),
    Backend: sandbox.backend,
    Node: sandbox.node,
    Made: age(sandbox.created_at),
    Job: spec.job && <a href={link("/sandboxes", { job: spec.job })}>{plain(spec.job)}</a>,
    "Forked from": parent && <a href={link(sandboxPath(parent))}>{parent.slice(0, 12)}</a>,
    Memory: usage && `${size(usage.memory_bytes)} of ${size(spec.memory_limit_mb * MiB)}`,
    Disk: usage && `${size(usage.disk_bytes)} of ${size(spec.disk_limit_mb * MiB)}`,
    "CPU time": usage && duration(usage.cpu_seconds),
    Labels: Object.keys(spec.labels).length > 0 && <Labels labels={spec.labels} />,
    Annotations: Object.keys(annotations).length > 0 && <Labels labels={{ ...annotations }} />,
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function SandboxPage({ id, tab = "trajectory" }: { id: string; tab?: string }): VNode {
  const path = sandboxPath(id);
  const info = useGet<Sandbox>(path);
  const events = useGet<EventLog>(`${path}/events`);
  const annotations = useGet<{ items: object }>(`${path}/annotations`);
  const show = (sandbox: Sandbox): VNode => {
    const tabs: Record<string, VNode> = {
      Trajectory: <TrajectoryTab sandbox={sandbox} />,
      Events: <EventsTab events={events} />,
      ...(sandbox.backend !== "fullvm" && { Changes: <ChangesTab sandbox={sandbox} /> }),
      Terminal: <TerminalTab sandbox={sandbox} />,
      ...(sandbox.backend === "fullvm" && { Screen: <ScreenTab sandbox={sandbox} /> }),
    };
    const chosen = Object.keys(tabs).find((name) => name.toLowerCase() === tab) ?? "Trajectory";
    return (
      <>
        <h2>
          <code>{sandbox.id}</code> <State state={sandbox.state} reason={sandbox.end_reason} />
          <Flags counts={events.value?.counts ?? {}} />
        </h2>
        <Facts sandbox={sandbox} annotations={annotations.value?.items ?? {}} />
        <Output text={sandbox.console_log ?? ""} />
        <nav class="tabs">
          {Object.keys(tabs).map((name) => (
            <a
              key={name}
              href={link(`${path}/${name.toLowerCase()}`)}
              aria-current={name === chosen}
            >
              {name}
            </a>
          ))}
        </nav>
        {tabs[chosen]}
      </>
    );
  };
  return <Loaded polled={info}>{show}</Loaded>;
}
