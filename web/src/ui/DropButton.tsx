import { useState } from "react";
import { execute } from "../api/sql";
import { quoteName } from "../lib/quote";
import { Code } from "./Code";
import { ChangeDialog } from "./Dialog";

/** `kind` is the word that follows DROP. */
export function DropButton({ kind, name }: { kind: string; name: string }) {
  const [isAsking, setAsking] = useState(false);
  const sql = `DROP ${kind} ${quoteName(name)}`;
  return (
    <>
      <button aria-label={`Drop ${name}`} onClick={() => setAsking(true)}>
        Drop
      </button>
      {isAsking && (
        <ChangeDialog
          title={`Drop ${name}?`}
          verb="Drop"
          dangerous
          change={() => execute(sql)}
          onClose={() => setAsking(false)}
        >
          <p>The server refuses while anything uses it.</p>
          <Code text={sql} />
        </ChangeDialog>
      )}
    </>
  );
}
