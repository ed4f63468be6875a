import { get } from "./api";
import type { Stats } from "./types";

const keptSeconds = 3600;
// A node that was slow may still add to the samples before the last.
const unsettledSeconds = 20;

/** Asks only for the samples that are new or still growing. */
export async function loadStats(before?: Stats): Promise<Stats> {
  const last = before?.history.at(-1)?.time;
  const since = last === undefined ? 0 : last - unsettledSeconds;
  const stats = await get<Stats>("/stats", { since });
  const earlier = before?.history.filter(({ time }) => time < since && time > since - keptSeconds);
  return { ...stats, history: [...(earlier ?? []), ...stats.history] };
}
