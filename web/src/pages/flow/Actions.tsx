import { useMutation } from "@tanstack/react-query";
import { Pause, Play, RotateCw, ShieldCheck, Trash2 } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { useIsAdmin } from "../../api/account";
import { cache, refreshAll } from "../../api/cache";
import type { Flow } from "../../api/client";
import { flowQuery, sqlSubject } from "../../api/flows";
import { execute, pause } from "../../api/sql";
import { ChangeDialog, Dialog } from "../../ui/Dialog";
import { Failure } from "../../ui/Notice";
import { Verify } from "./Verify";

const STOP_WAIT_MS = 60_000;
const isActive = (flow: Flow) => !["paused", "failed", "finished"].includes(flow.state);

function nextStep(flow: Flow) {
  const [label, icon, verb] = isActive(flow)
    ? ["Pause", Pause, "STOP"]
    : flow.state === "paused"
      ? ["Resume", Play, "START"]
      : ["Restart", RotateCw, "RESTART"];
  const subject = sqlSubject(flow);
  const sql =
    flow.kind === "pipe"
      ? `ALTER ${subject} SET PIPE_EXECUTION_PAUSED = ${isActive(flow)}`
      : `${verb} ${subject}`;
  return { label, icon, sql };
}

/** A pipeline must have stopped first. If it takes too long, DROP says so. */
async function drop(flow: Flow) {
  if (flow.kind === "pipeline" && isActive(flow)) {
    await execute(`STOP ${sqlSubject(flow)}`);
    const deadline = Date.now() + STOP_WAIT_MS;
    while (isActive(await cache.fetchQuery(flowQuery(flow.id))) && Date.now() < deadline) await pause(200);
  }
  await execute(`DROP ${sqlSubject(flow)}`);
}

export function Actions({ flow }: { flow: Flow }) {
  const [, navigate] = useLocation();
  const isAdmin = useIsAdmin();
  const [dialog, setDialog] = useState<"verify" | "drop">();
  const change = useMutation({ mutationFn: (sql: string) => execute(sql), onSettled: refreshAll });
  const step = nextStep(flow);
  const close = () => setDialog(undefined);
  return (
    <>
      {isAdmin && (
        <button
          className={isActive(flow) ? "" : "primary"}
          title={step.sql}
          disabled={change.isPending || flow.state === "stopping"}
          onClick={() => change.mutate(step.sql)}
        >
          <step.icon size={14} /> {step.label}
        </button>
      )}
      <button onClick={() => setDialog("verify")}>
        <ShieldCheck size={14} /> Verify
      </button>
      {isAdmin && (
        <button onClick={() => setDialog("drop")}>
          <Trash2 size={14} /> Drop
        </button>
      )}
      {change.error && (
        <Dialog title="The flow was not changed" onClose={change.reset}>
          <Failure error={change.error} />
        </Dialog>
      )}
      {dialog === "verify" && <Verify flow={flow} onClose={close} />}
      {dialog === "drop" && (
        <ChangeDialog
          title={`Drop ${flow.name}?`}
          verb={`Drop the ${flow.kind}`}
          dangerous
          onClose={close}
          change={() => drop(flow).then(() => navigate("/"))}
        >
          <p>
            It commits the batch in hand and stops for good. The topic <code>{flow.topic}</code> and the table{" "}
            <code>{flow.table}</code> stay.
          </p>
          <p>
            {flow.kind === "pipe"
              ? "A new pipe with the same topic, group and table goes on where this one ends."
              : "A new pipeline will not know where this one ended, and cannot replay its dead letters."}
          </p>
        </ChangeDialog>
      )}
    </>
  );
}
