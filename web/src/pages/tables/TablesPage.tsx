import { Table2 } from "lucide-react";
import { use } from "react";
import { useLocation } from "wouter";
import { tablePath } from "../../lib/routes";
import { Card, Empty, Page, Tabs } from "../../ui/Page";
import { TableTree } from "../../ui/TableTree";
import { OpenInEditor } from "../sql/handover";
import { Attach } from "./Attach";
import { useDescription } from "./description";
import { Schema } from "./Schema";
import { Files, Snapshots } from "./Storage";

const TABS = [
  { tab: "", label: "Schema", Content: Schema },
  { tab: "snapshots", label: "Snapshots", Content: Snapshots },
  { tab: "files", label: "Files", Content: Files },
  { tab: "attach", label: "Other engines", Content: Attach },
];

function TableDetails({ table, tab }: { table: string; tab?: string }) {
  const openInEditor = use(OpenInEditor);
  const details = useDescription(table).data?.details;
  const Content = TABS.find((one) => one.tab === tab)?.Content ?? Schema;
  return (
    <Page
      title={table}
      summary={
        details &&
        (details.location
          ? "An Iceberg table"
          : details.topics
            ? `Reads the Kafka topic ${details.topics}`
            : "A view of the server")
      }
      actions={<button onClick={() => openInEditor(`SELECT * FROM ${table} LIMIT 100`)}>Query it</button>}
    >
      {details?.location && (
        <Tabs
          tabs={TABS.map((one) => ({
            path: tablePath(table) + (one.tab && "/" + one.tab),
            label: one.label,
          }))}
        />
      )}
      <Content table={table} />
    </Page>
  );
}

export function TablesPage({ table, tab }: { table: string; tab?: string }) {
  const [, navigate] = useLocation();
  return (
    <div className="browser">
      <aside className="panel">
        <TableTree picked={table} onPick={(picked) => navigate(tablePath(picked))} />
      </aside>
      {table ? (
        <TableDetails key={table} table={table} tab={tab} />
      ) : (
        <Page title="Tables">
          <Card>
            <Empty icon={Table2} title="Pick a table">
              <p>See its schema, snapshots and files, and how to read it from Spark, DuckDB or PyIceberg.</p>
            </Empty>
          </Card>
        </Page>
      )}
    </div>
  );
}
