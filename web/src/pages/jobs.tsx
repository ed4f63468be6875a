import type { VNode } from "preact";
import { age, count, plain } from "../format";
import { Badge, Loaded, Table } from "../parts";
import { useGet } from "../poll";
import { link } from "../route";
import type { Job, Listing } from "../types";

function inState(state: string) {
  return (job: Job): string => count(job.sandboxes[state] ?? 0);
}

export function JobTable({ most }: { most?: number }): VNode {
  return (
    <Loaded polled={useGet<Listing<Job>>("/jobs")}>
      {({ items }) => (
        <Table
          name="Jobs"
          rows={items.slice(0, most)}
          empty="No sandbox has a job. Give one with job= when you create it."
          columns={{
            Job: (job) => <a href={link("/sandboxes", { job: job.name })}>{plain(job.name)}</a>,
            Running: inState("running"),
            Paused: inState("paused"),
            Stopped: inState("stopped"),
            "Removed lately": inState("removed"),
            Flagged: (job) =>
              job.flagged > 0 ? (
                <a href={link("/flagged", { job: job.name })}>
                  <Badge tone="bad">{count(job.flagged)} flagged</Badge>
                </a>
              ) : (
                "0"
              ),
            Lease: ({ lease }) =>
              lease && <Badge tone={lease === "held" ? "good" : "warn"}>{lease}</Badge>,
            "Last create": (job) => age(job.last_created_at),
          }}
        />
      )}
    </Loaded>
  );
}
