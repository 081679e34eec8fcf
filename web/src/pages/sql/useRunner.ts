import { useRef, useState, type RefObject } from "react";
import { refreshAll } from "../../api/cache";
import { newId, type Rows } from "../../api/client";
import { execute, split } from "../../api/sql";
import { unitsIn, type EditorHandle } from "../../editor/Editor";
import { isText, stored } from "../../lib/storage";
import { remember } from "./memory";

export interface Outcome {
  /** The statement's first words. */
  label: string;
  micros: number;
  result?: Rows;
  error?: Error;
}

export type Phase = "idle" | "running" | "retrying" | "cancelling";

const storedSession = stored("sessionStorage", "session", isText);

/** USE and SET last as long as the tab. */
function sessionId() {
  if (!storedSession.get()) storedSession.set(newId());
  return storedSession.get();
}

/** Runs the editor's selection, or all of it, up to the first error. */
export function useRunner(editor: RefObject<EditorHandle | null>) {
  const [phase, setPhase] = useState<Phase>("idle");
  const [outcomes, setOutcomes] = useState<Outcome[]>([]);
  const running = useRef<AbortController>(null);

  async function runOne(sql: string, from: number, cancel: AbortSignal): Promise<Outcome> {
    const began = performance.now();
    const ended = () => ({
      label: /^\w+(\s+[a-z_]+)?/i.exec(sql)?.[0] ?? "Statement",
      micros: (performance.now() - began) * 1000,
    });
    try {
      const result = await execute(sql, {
        session: sessionId(),
        cancel,
        onRetry: () => setPhase("retrying"),
      });
      return { result, ...ended() };
    } catch (error) {
      editor.current?.underline(error, sql, from);
      return { error: error as Error, ...ended() };
    }
  }

  async function run() {
    if (running.current || !editor.current) return;
    const { signal } = (running.current = new AbortController());
    const { text, from } = editor.current.chosen();
    const done: Outcome[] = [];
    setOutcomes([]);
    try {
      setPhase("running");
      const { statements, masked } = await split(text);
      for (const { sql, start } of statements) {
        if (done.at(-1)?.error) break;
        if (signal.aborted) throw new Error(`Cancelled before statement ${done.length + 1}`);
        setPhase("running");
        done.push(await runOne(sql, from + unitsIn(text, start), signal));
        setOutcomes([...done]);
      }
      if (done.length > 0) remember(masked, !!done.at(-1)?.error);
    } catch (error) {
      setOutcomes([...done, { label: "Script", micros: 0, error: error as Error }]);
    }
    running.current = null;
    setPhase("idle");
    if (done.some(({ label }) => !/^(select|show|desc|with)/i.test(label))) void refreshAll();
  }

  function cancel() {
    running.current?.abort();
    if (running.current) setPhase("cancelling");
  }

  return { phase, outcomes, run: () => void run(), cancel };
}
