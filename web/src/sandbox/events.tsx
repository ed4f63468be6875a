import type { VNode } from "preact";
import { clock, count, plain } from "../format";
import { Badge, flagNames, Loaded, Table } from "../parts";
import type { Polled } from "../poll";
import type { EventLog } from "../types";

export function EventsTab({ events }: { events: Polled<EventLog> }): VNode {
  return (
    <Loaded polled={events}>
      {(log) => (
        <>
          <Table
            name="Events"
            rows={log.items}
            empty="It has met no limit, and been denied nothing."
            columns={{
              Time: (event) => clock(event.time),
              Kind: ({ kind }) => <Badge tone={kind in flagNames ? "bad" : "warn"}>{kind}</Badge>,
              Subject: (event) => <code>{plain(event.subject)}</code>,
              Detail: (event) => plain(event.detail),
            }}
          />
          {log.not_stored > 0 && (
            <p class="quiet">{count(log.not_stored)} more were only counted.</p>
          )}
        </>
      )}
    </Loaded>
  );
}
