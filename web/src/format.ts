import type { Bytes, Counts, Latencies } from "./types";

export function count(value: number): string {
  return value.toLocaleString("en", { maximumSignificantDigits: value < 100 ? 3 : 21 });
}

export function rate(value: number): string {
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

export function size(bytes: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const scaled = bytes / 1024 ** power;
  return `${scaled < 100 ? rate(scaled) : Math.round(scaled)} ${units[power]}`;
}

export function duration(seconds: number): string {
  if (seconds < 1) return `${rate(seconds * 1000)} ms`;
  if (seconds < 120) return `${rate(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800
    ? `${Math.round(seconds / 3600)} h`
    : `${Math.round(seconds / 86_400)} d`;
}

export function age(unixSeconds: number): string {
  return `${duration(Math.max(Math.round(Date.now() / 1000 - unixSeconds), 1))} ago`;
}

export function clock(unixSeconds: number): string {
  return new Date(unixSeconds * 1000).toLocaleTimeString("en-GB");
}

export function share(hits: number, misses: number): string {
  return hits + misses === 0 ? "–" : `${Math.floor((100 * hits) / (hits + misses))}%`;
}

export function sum(counts: Counts | number[]): number {
  return Object.values(counts).reduce((total, each) => total + each, 0);
}

/** The first bucket ends at 0.25 ms, and each reaches twice as far as the one before. */
export function quantile(latencies: Latencies, part: number): number | null {
  let left = part * sum(latencies.counts);
  for (const [bucket, inside] of latencies.counts.entries()) {
    if (inside > 0 && left <= inside) return 0.00025 * 2 ** (bucket - 1 + left / inside);
    left -= inside;
  }
  return null;
}

/** Shows what would otherwise be unseen, or would turn the text around it. */
export function plain(text: string): string {
  return text.replace(
    /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu,
    (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`,
  );
}

export function textOf<Name extends string>(record: Bytes<Name>, name: Name): string {
  const encoded = record[`${name}_base64`];
  if (encoded === undefined) return record[name] ?? "";
  return new TextDecoder().decode(Uint8Array.from(atob(encoded), (byte) => byte.charCodeAt(0)));
}
