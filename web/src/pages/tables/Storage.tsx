import { useQuery } from "@tanstack/react-query";
import { Files as FilesIcon, GitCommitHorizontal } from "lucide-react";
import { use } from "react";
import { answer, api } from "../../api/client";
import { PAGE_ITEMS } from "../../api/flows";
import { objectsQuery } from "../../api/sql";
import { byteSize, count, plural, sum } from "../../lib/format";
import { Loaded } from "../../ui/Notice";
import { Card, Empty } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { OpenInEditor } from "../sql/handover";

interface Snapshot {
  committed_at: string;
  id: string;
  operation: string;
  total_records: number | null;
  total_data_files: number | null;
}

export function Snapshots({ table }: { table: string }) {
  const openInEditor = use(OpenInEditor);
  const query = useQuery(
    objectsQuery<Snapshot>(
      "SELECT committed_at, snapshot_id::string AS id, operation, total_records, total_data_files " +
        `FROM (SHOW SNAPSHOTS FOR ${table}) ORDER BY sequence_number DESC LIMIT 100`,
    ),
  );
  return (
    <Card title="Newest snapshots">
      <Loaded query={query}>
        {(snapshots) => (
          <Table
            items={snapshots}
            keyOf={(snapshot) => snapshot.id}
            empty={<Empty icon={GitCommitHorizontal} title="Nothing has been committed yet" />}
            columns={[
              { title: "Time (UTC)", style: "time", cell: (snapshot) => snapshot.committed_at.slice(0, 19) },
              {
                title: "Snapshot",
                style: "mono time",
                cell: ({ id }) => (
                  <button
                    className="link"
                    title="Query the table as it was"
                    onClick={() => openInEditor(`SELECT * FROM ${table} VERSION AS OF ${id} LIMIT 100`)}
                  >
                    {id}
                  </button>
                ),
              },
              { title: "Operation", cell: (snapshot) => snapshot.operation },
              { title: "Rows", style: "number", cell: (snapshot) => count(snapshot.total_records) },
              { title: "Files", style: "number", cell: (snapshot) => count(snapshot.total_data_files) },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Files({ table }: { table: string }) {
  const query = useQuery({
    queryKey: ["files", table],
    queryFn: () =>
      answer(
        api.GET("/api/v1/tables/{id}/files", {
          params: { path: { id: table }, query: { limit: PAGE_ITEMS } },
        }),
      ),
  });
  return (
    <Loaded query={query}>
      {({ data: files, has_more }) => (
        <Card
          title={`${has_more ? "The newest " : ""}${plural(files.length, "data file")}, ${byteSize(sum(files.map((file) => file.bytes)))}`}
        >
          <Table
            items={files}
            keyOf={(file) => file.id}
            empty={<Empty icon={FilesIcon} title="The table has no rows yet" />}
            columns={[
              {
                title: "File",
                style: "mono",
                cell: (file) => <span title={file.id}>{file.id.split("/data/").at(-1)}</span>,
              },
              { title: "Rows", style: "number", cell: (file) => count(file.records) },
              { title: "Size", style: "number", cell: (file) => byteSize(file.bytes) },
              { title: "Delete files", style: "number wide-only", cell: (file) => count(file.delete_files) },
            ]}
          />
        </Card>
      )}
    </Loaded>
  );
}
