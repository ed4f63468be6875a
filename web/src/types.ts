// The parts of docs/openapi.yaml that the pages read.

export type Counts = Record<string, number>;
export type Listing<T> = { items: T[]; unanswered?: string[] };
/** Data is under its name if it is UTF-8, and else in base64. */
export type Bytes<Name extends string> = { [Key in Name | `${Name}_base64`]?: string };

export type Failure = { code: string; message: string; cause: string };
export type Identity = { principal: string; project: string };

export type Latencies = { counts: number[]; seconds: number };
export type MemoryUse = { used_bytes: number; shared_bytes: number; reclaimed_bytes: number };

export type CacheUse = {
  bytes: number;
  limit_bytes: number;
  layer_hits: number;
  layer_misses: number;
  read_hits: number;
  read_misses: number;
  fetched_bytes: number;
};

export type Sample = {
  time: number;
  seconds: number;
  creates: number;
  commands: number;
  fncalls: number;
  faults: number;
  create_latency: Latencies;
  command_delay: Latencies;
  sandboxes: number;
  paused: number;
  memory: MemoryUse;
};

export type Stats = {
  sandboxes: Counts;
  activity: { creates: Counts; faults: number; create_latency: Latencies };
  memory: MemoryUse;
  cache: CacheUse;
  history: Sample[];
  unanswered: string[];
};

export type NodeInfo = {
  id: string;
  name: string;
  pool: string;
  state: string;
  cordoned: boolean;
  version: string;
  sandboxes: number;
  queued: number;
  capacity: number;
  memory_bytes: number;
  available_bytes: number;
  gpus: number;
  short_of: string | null;
};

export type Summary = {
  id: string;
  node: string;
  backend: string;
  state: string;
  end_reason: string | null;
  created_at: number;
  image: string;
  workspace: string | null;
  job: string | null;
  labels: Record<string, string>;
  flags: Counts;
};
export type SummaryPage = Listing<Summary> & { total: number; next: string | null };

export type Job = {
  name: string;
  sandboxes: Counts;
  flagged: number;
  lease: string | null;
  last_created_at: number;
};

export type Image = {
  name: string;
  digest: string;
  created_at: number;
  size: number;
  layers: { stored_size: number }[];
};

export type Sandbox = {
  id: string;
  node: string;
  backend: string;
  state: string;
  end_reason: string | null;
  created_at: number;
  forked_from: string | null;
  console_log: string | null;
  usage: { cpu_seconds: number; memory_bytes: number; disk_bytes: number; pids: number } | null;
  spec: {
    container_image: string;
    workspace: string | null;
    toolkits: string[];
    job: string | null;
    labels: Record<string, string>;
    memory_limit_mb: number;
    disk_limit_mb: number;
    record_trajectory: boolean;
  };
};

export type Command = { argv: string[]; script: string | null };

export type CommandResult = Bytes<"stdout" | "stderr"> & {
  outcome: string;
  exit_code: number | null;
  truncated: boolean;
};

export type Step = Bytes<"patch"> & {
  number: number;
  kind: string;
  started_at: number;
  ended_at: number | null;
  command: Command | null;
  process: string | null;
  file: { path: string } | null;
  grade: { command: Command } | null;
  error: Failure | null;
  result: CommandResult | null;
  graded: {
    result: CommandResult;
    flags: (Bytes<"path"> & { kind: string; change: string; let_in: boolean })[];
  } | null;
  forks: string[];
};
export type TrajectoryPage = { items: Step[]; more: boolean };

export type SandboxEvent = {
  number: number;
  time: number;
  kind: string;
  subject: string;
  detail: string;
};
export type EventLog = { items: SandboxEvent[]; counts: Counts; not_stored: number };

export type Change = Bytes<"path"> & { kind: string; file_kind: string; size: number };
export type Changes = Bytes<"patch"> & { items: Change[] };
