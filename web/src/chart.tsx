import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { clock } from "./format";
import type { Sample } from "./types";

const colours = ["#2f6fed", "#12a37f", "#e08a00", "#d6455d"];
const height = 150;
const leastSpanSeconds = 120;

export type ChartSpec = {
  title: string;
  format: (value: number) => string;
  lines: Record<string, (sample: Sample) => number | null>;
  scale?: "bytes" | "log";
};

function optionsFor(spec: ChartSpec, width: number): uPlot.Options {
  const ink = { stroke: "#7d8694", grid: { stroke: "#7d869426", width: 1 }, ticks: { size: 0 } };
  const powersOfTwo = Array.from({ length: 60 }, (_, power) => 2 ** power);
  const text = (value: number | null): string => (value === null ? "" : spec.format(value));
  return {
    width,
    height,
    padding: [10, 28, 0, 0],
    cursor: { drag: { x: false }, y: false },
    scales: {
      x: { range: (_, first, last) => [Math.min(first, last - leastSpanSeconds), last] },
      y:
        spec.scale === "log"
          ? { distr: 3 }
          : { range: (_, _least, most) => [0, Math.max(most * 1.1, 1)] },
    },
    axes: [
      { ...ink, size: 26, space: 90, values: (_, times) => times.map(clock) },
      {
        ...ink,
        size: 66,
        ...(spec.scale === "bytes" && { incrs: powersOfTwo }),
        values: (_, values) => values.map(text),
      },
    ],
    series: [
      { label: "Time", class: "time", value: (_, time) => (time === null ? "" : clock(time)) },
      ...Object.keys(spec.lines).map(
        (label, index): uPlot.Series => ({
          label,
          stroke: colours[index],
          width: 2,
          // A sample between two without calls would draw no line.
          points: { show: spec.scale === "log", size: 4, fill: colours[index] },
          value: (_, value) => text(value),
        }),
      ),
    ],
  };
}

export function Chart({ spec, samples }: { spec: ChartSpec; samples: Sample[] }): VNode {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  useEffect(() => {
    const element = frame.current as HTMLDivElement;
    const made = new uPlot(optionsFor(spec, element.clientWidth), [], element);
    const watcher = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }));
    watcher.observe(element);
    plot.current = made;
    return () => {
      watcher.disconnect();
      made.destroy();
    };
  }, [spec]);
  useEffect(() => {
    const lines = Object.values(spec.lines).map((line) => samples.map(line));
    plot.current?.setData([samples.map((sample) => sample.time), ...lines]);
  }, [spec, samples]);
  return (
    <section class="chart" aria-label={spec.title}>
      <h3>{spec.title}</h3>
      <div ref={frame} />
    </section>
  );
}
