import { useQuery } from "@tanstack/react-query";
import { use } from "react";
import type { Flow } from "../../api/client";
import { definitionQuery } from "../../api/flows";
import { utcTime } from "../../lib/format";
import { Code } from "../../ui/Code";
import { Loaded } from "../../ui/Notice";
import { Card } from "../../ui/Page";
import { OpenInEditor } from "../sql/handover";

export function Definition({ flow }: { flow: Flow }) {
  const openInEditor = use(OpenInEditor);
  return (
    <Loaded query={useQuery(definitionQuery(flow.id))}>
      {({ script, source }) => (
        <>
          <Card
            title="Statement"
            actions={<button onClick={() => openInEditor(script)}>Open in the editor</button>}
          >
            <Code text={script} />
            <p className="muted">
              Created by {flow.creator} at {utcTime(flow.created_at)} UTC. Replacing it keeps its position.
            </p>
          </Card>
          {source && (
            <Card title="Source">
              <Code text={source} />
            </Card>
          )}
        </>
      )}
    </Loaded>
  );
}
