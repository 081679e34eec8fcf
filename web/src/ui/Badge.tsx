import type { Tone } from "../lib/attention";

const TONES: Record<string, Tone> = {
  running: "good",
  succeed: "good",
  ok: "good",
  starting: "busy",
  stopping: "busy",
  recovering: "warn",
  suspended: "warn",
  failed: "bad",
};

export function StateBadge({ state, otherwise = "quiet" }: { state: string; otherwise?: Tone }) {
  const word = state.toLowerCase();
  return (
    <span className={`badge state ${TONES[word] ?? otherwise}`}>
      {word === "succeed" ? "succeeded" : word === "ok" ? "OK" : word.replaceAll("_", " ")}
    </span>
  );
}
