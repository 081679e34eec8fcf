import { useState, type PointerEvent } from "react";
import { compact, count, utcTime } from "../lib/format";

type Values = (number | null)[];

/** Points this close are joined, so that a missed look leaves no hole. */
const BRIDGED_STEPS = 32;

function runsOf(values: Values, top: number) {
  const runs: [number, number][][] = [];
  let previous = -Infinity;
  values.forEach((value, i) => {
    if (value === null) return;
    if (i - previous > BRIDGED_STEPS) runs.push([]);
    runs.at(-1)?.push([(100 * i) / Math.max(values.length - 1, 1), 100 - (100 * value) / top]);
    previous = i;
  });
  return runs;
}

function Area({ values, top }: { values: Values; top: number }) {
  return (
    <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden>
      {runsOf(values, top).map((run, i) => (
        <g key={i}>
          <path className="area" d={`M${run[0]?.[0]},100L${run.join("L")}V100Z`} />
          <path className="line" d={`M${run.join("L")}h0`} />
        </g>
      ))}
    </svg>
  );
}

const peakOf = (values: Values) => Math.max(...values.map((value) => value ?? 0), 0);

export function Sparkline({ values }: { values: Values }) {
  return (
    <span className="sparkline">
      <Area values={values} top={peakOf(values) || 1} />
    </span>
  );
}

/** A round number whose half is round too. */
function roundUp(value: number) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * ([2, 4, 6, 8, 10].find((factor) => factor * unit >= value) ?? 10);
}

interface Props {
  values: Values;
  /** Of the last value. */
  endMicros: number;
  stepMicros: number;
  unit: string;
}

export function Chart({ values, endMicros, stepMicros, unit }: Props) {
  const [pointed, point] = useState<number>();
  const peak = peakOf(values);
  const top = roundUp(peak);
  const last = Math.max(values.length - 1, 1);
  const timeAt = (i: number) => utcTime(endMicros - (last - i) * stepMicros).slice(11);

  function onPointerMove(event: PointerEvent) {
    const box = event.currentTarget.getBoundingClientRect();
    const at = Math.round(((event.clientX - box.left) / box.width) * last);
    const known = values.findLastIndex((value, i) => value !== null && i <= at && i >= at - BRIDGED_STEPS);
    point(known < 0 ? undefined : known);
  }

  return (
    <div className="chart" role="img" aria-label={`At most ${count(peak)} ${unit}`}>
      <div className="scale">
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{compact(value)}</span>
        ))}
      </div>
      <div className="plot" onPointerMove={onPointerMove} onPointerLeave={() => point(undefined)}>
        <Area values={values} top={top} />
        {pointed !== undefined && (
          <div
            className={`pointer ${pointed > last / 2 ? "late" : ""}`}
            style={{ left: `${(100 * pointed) / last}%` }}
          >
            <span>
              <b>{count(values[pointed])}</b> {unit} at {timeAt(pointed)}
            </span>
          </div>
        )}
      </div>
      <div className="times">
        <span>{timeAt(0)}</span>
        <span>{timeAt(last / 2)}</span>
        <span>{timeAt(last)} UTC</span>
      </div>
    </div>
  );
}
