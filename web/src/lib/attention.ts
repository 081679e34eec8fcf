import type { Flow } from "../api/client";
import { duration, plural } from "./format";

export type Tone = "good" | "warn" | "bad" | "busy" | "quiet";

export interface Concern {
  tone: Tone;
  /** Lower comes first. */
  rank: number;
  reason: string;
  tab?: string;
}

const TOLERATED_LAG_MICROS = 300e6;

/** The most pressing reason to look at a flow, if there is one. */
export function concernOf(flow: Flow): Concern | undefined {
  if (flow.state === "failed") return { tone: "bad", rank: 0, reason: flow.error ?? "It has failed" };
  if (flow.error) return { tone: "warn", rank: 1, reason: flow.error };
  if (flow.warning) return { tone: "warn", rank: 2, reason: flow.warning };
  if (
    flow.state === "running" &&
    (flow.time_lag_micros ?? 0) > TOLERATED_LAG_MICROS + 2 * flow.interval_micros
  )
    return { tone: "warn", rank: 3, reason: `Up to ${duration(flow.time_lag_micros)} behind its topic` };
  if (!flow.dead_letters) return undefined;
  const reason = `${plural(flow.dead_letters, "record")} could not be loaded`;
  return { tone: "warn", rank: 4, reason, tab: "dead-letters" };
}
