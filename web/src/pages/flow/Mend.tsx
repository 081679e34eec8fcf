import { useMutation, type UseMutationResult } from "@tanstack/react-query";
import { Eye, Redo2 } from "lucide-react";
import { useRef, useState } from "react";
import type { Schemas } from "../../api/client";
import { previewFlow } from "../../api/flows";
import { Editor, type EditorHandle } from "../../editor/Editor";
import { Choice } from "../../ui/Fields";
import { Failure, Notice } from "../../ui/Notice";
import { Card } from "../../ui/Page";
import { Preview } from "../../ui/Preview";
import { recordsOf, type Letter, type Replayed } from "./letters";

interface Props {
  definition: Schemas["Definition"];
  letters: Letter[];
  replaying: UseMutationResult<Replayed | undefined, Error, string | undefined>;
}

const SCOPES = ["Query", "Query and columns"];

function Workshop({ initial, definition, letters, replaying }: Props & { initial: string }) {
  const editor = useRef<EditorHandle>(null);
  const [script, setScript] = useState(initial);
  const preview = useMutation({
    mutationFn: previewFlow,
    onError: (error, asked) => editor.current?.underline(error, asked.script),
  });
  const tryIt = () => preview.mutate({ script, records: recordsOf(letters) });
  const isEdited = script !== definition.script;
  const isTried = preview.isSuccess && preview.variables.script === script;
  return (
    <>
      <div className="framed">
        <Editor ref={editor} label="Flow definition" initial={initial} onChange={setScript} onRun={tryIt} />
      </div>
      {script.includes("'******'") && (
        <Notice tone="quiet">Fill in the masked secrets, or name them with secret('name').</Notice>
      )}
      <div className="row">
        <button onClick={tryIt} disabled={preview.isPending}>
          <Eye size={14} /> Preview
        </button>
        <button
          className="primary"
          disabled={replaying.isPending || (isEdited && !isTried)}
          onClick={() => replaying.mutate(isEdited ? script : undefined)}
        >
          <Redo2 size={14} /> {isEdited ? "Save and replay" : "Replay"}
        </button>
        <span className="muted">
          {!isEdited
            ? "Letters that now pass land once. The others stay open."
            : isTried
              ? "Saving also changes how new records are loaded."
              : "Preview the change before saving it."}
        </span>
      </div>
      <Failure error={preview.error ?? replaying.error} />
      {isTried && <Preview outcome={preview.data} records={preview.variables.records} />}
    </>
  );
}

export function Mend(props: Props) {
  const [scope, setScope] = useState("Query");
  const { script, script_with_new_source: withSource } = props.definition;
  const initial = scope === "Query" ? script : (withSource ?? script);
  return (
    <Card
      title="Mend and replay"
      actions={withSource && <Choice options={SCOPES} value={scope} onChange={setScope} />}
    >
      {withSource && (
        <p className="muted">
          A value that does not fit a column of the source never reaches the query. To mend that, change the
          columns too: the pipeline then reads a copy of its source.
        </p>
      )}
      <Workshop key={initial} initial={initial} {...props} />
    </Card>
  );
}
