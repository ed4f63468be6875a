import type { VNode } from "preact";
import { Chart, type ChartSpec } from "../chart";
import { count, duration, plain, quantile, rate, share, size, sum } from "../format";
import { Badge, Loaded, Meter, Table, Tile } from "../parts";
import { useGet, usePoll } from "../poll";
import { loadStats } from "../stats";
import type { Listing, NodeInfo, Sample, Stats } from "../types";
import { JobTable } from "./jobs";

function perSecond(name: "creates" | "commands" | "fncalls" | "faults") {
  // The latest sample may be only a moment long.
  return (sample: Sample): number => sample[name] / Math.max(sample.seconds, 1);
}

const charts: ChartSpec[] = [
  {
    title: "Calls a second",
    format: rate,
    lines: {
      creates: perSecond("creates"),
      commands: perSecond("commands"),
      FnCalls: perSecond("fncalls"),
      faults: perSecond("faults"),
    },
  },
  {
    title: "Latency",
    format: duration,
    scale: "log",
    lines: {
      "create p50": (sample) => quantile(sample.create_latency, 0.5),
      "create p99": (sample) => quantile(sample.create_latency, 0.99),
      "command delay p50": (sample) => quantile(sample.command_delay, 0.5),
      "command delay p99": (sample) => quantile(sample.command_delay, 0.99),
    },
  },
  {
    title: "Sandboxes over time",
    format: count,
    lines: { all: (sample) => sample.sandboxes, paused: (sample) => sample.paused },
  },
  {
    title: "Memory",
    format: size,
    scale: "bytes",
    lines: {
      used: (sample) => sample.memory.used_bytes,
      "saved by sharing": (sample) => sample.memory.shared_bytes,
      "saved by reclaim": (sample) => sample.memory.reclaimed_bytes,
    },
  },
];

function Figures({ stats }: { stats: Stats }): VNode {
  const { memory, cache, activity, sandboxes } = stats;
  const median = quantile(activity.create_latency, 0.5);
  return (
    <>
      <div class="tiles">
        <Tile
          name="Sandboxes"
          value={count(sum(sandboxes))}
          note={`${count(sandboxes.paused ?? 0)} paused`}
        />
        <Tile
          name="Created"
          value={count(sum(activity.creates))}
          note={median === null ? "since the start" : `median ${duration(median)}`}
        />
        <Tile name="Platform faults" value={count(activity.faults)} note="since the start" />
        <Tile
          name="Saved by sharing"
          value={size(memory.shared_bytes)}
          note={`${size(memory.used_bytes)} in use`}
        />
        <Tile name="Saved by reclaim" value={size(memory.reclaimed_bytes)} note="paused or idle" />
        <Tile
          name="Cache hits"
          value={share(cache.layer_hits, cache.layer_misses)}
          note={`of layers; ${size(cache.bytes)} cached`}
        />
      </div>
      <div class="charts">
        {charts.map((spec) => (
          <Chart key={spec.title} spec={spec} samples={stats.history} />
        ))}
      </div>
    </>
  );
}

function NodeState({ node }: { node: NodeInfo }): VNode {
  if (node.state !== "ready") return <Badge tone="bad">{node.state}</Badge>;
  if (node.short_of) return <Badge tone="warn">short of {node.short_of}</Badge>;
  return node.cordoned ? <Badge tone="calm">cordoned</Badge> : <Badge tone="good">ready</Badge>;
}

function Nodes(): VNode {
  return (
    <Loaded polled={useGet<Listing<NodeInfo>>("/nodes")}>
      {({ items }) => (
        <Table
          name="Nodes"
          rows={items}
          empty="No node has joined."
          columns={{
            Node: (node) => plain(node.name),
            Id: (node) => <code>{node.id}</code>,
            Pool: (node) => plain(node.pool),
            State: (node) => <NodeState node={node} />,
            Sandboxes: (node) => (
              <Meter used={node.sandboxes} of={node.capacity}>
                {count(node.sandboxes)} of {count(node.capacity)}
              </Meter>
            ),
            Queued: (node) => count(node.queued),
            Memory: ({ memory_bytes: all, available_bytes: free }) => (
              <Meter used={all - free} of={all}>
                {size(all - free)} of {size(all)}
              </Meter>
            ),
            GPUs: (node) => node.gpus,
            Release: (node) => node.version,
          }}
        />
      )}
    </Loaded>
  );
}

export function Overview(): VNode {
  const stats = usePoll(loadStats);
  const isOperator = stats.error?.status !== 403;
  return (
    <>
      {isOperator ? (
        <Loaded polled={stats}>{(value) => <Figures stats={value} />}</Loaded>
      ) : (
        <p class="quiet">Nodes and their load are shown only to an operator.</p>
      )}
      {stats.value && <h2>Nodes</h2>}
      {stats.value && <Nodes />}
      <h2>Latest jobs</h2>
      <JobTable most={5} />
    </>
  );
}
