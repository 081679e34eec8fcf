import { useQuery } from "@tanstack/react-query";
import { Plus, SearchX, Waves } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { useIsAdmin } from "../api/account";
import type { Flow } from "../api/client";
import { flowsQuery } from "../api/flows";
import { concernOf } from "../lib/attention";
import { ago, compact, count, plural, sum } from "../lib/format";
import { flowPath } from "../lib/routes";
import { StateBadge } from "../ui/Badge";
import { Sparkline } from "../ui/Chart";
import { Search } from "../ui/Fields";
import { Loaded, Notice } from "../ui/Notice";
import { Card, Empty, Page } from "../ui/Page";
import { Table, type TableColumn } from "../ui/Table";

const shownName = (flow: Flow) => (flow.schema === "public" ? flow.name : `${flow.schema}.${flow.name}`);
const rankOf = (flow: Flow) => concernOf(flow)?.rank ?? Number.MAX_SAFE_INTEGER;

const COLUMNS: TableColumn<Flow>[] = [
  {
    title: "Flow",
    cell: (flow) => (
      <>
        <Link href={flowPath(flow.id)} className="name">
          {shownName(flow)}
        </Link>
        <div className="muted wide-only">
          {flow.kind} · {flow.topic} → {flow.table.replace(/^lakepipe\.(public\.)?/, "")}
        </div>
      </>
    ),
  },
  { title: "State", cell: (flow) => <StateBadge state={flow.state} /> },
  {
    title: "Records a second",
    style: "number wide-only",
    cell: (flow) => (
      <span className="rate">
        <Sparkline values={flow.history.records_per_second} />
        <span>{compact(flow.records_per_second)}</span>
      </span>
    ),
  },
  { title: "Lag", style: "number", cell: (flow) => count(flow.offset_lag) },
  {
    title: "Last commit",
    style: "number wide-only",
    cell: (flow) => ago(flow.last_checkpoint_at, flow.observed_at),
  },
  {
    title: "Dead letters",
    style: "number",
    cell: (flow) =>
      flow.dead_letters ? (
        <Link href={flowPath(flow.id, "dead-letters")} className="badge warn">
          {count(flow.dead_letters)}
        </Link>
      ) : (
        <span className="muted">{count(flow.dead_letters)}</span>
      ),
  },
];

function Concerns({ flows }: { flows: Flow[] }) {
  const concerns = flows.flatMap((flow) => {
    const concern = concernOf(flow);
    return concern ? [{ flow, ...concern }] : [];
  });
  if (concerns.length === 0) return <Notice tone="good">Nothing needs attention.</Notice>;
  return (
    <section className="stack tight" aria-label="Needs attention">
      <h2>Needs attention</h2>
      {concerns.map(({ flow, tone, reason, tab }) => (
        <Notice key={flow.id} tone={tone}>
          <Link href={flowPath(flow.id, tab)} className="name">
            {shownName(flow)}
          </Link>{" "}
          {reason}
        </Notice>
      ))}
    </section>
  );
}

function Totals({ flows }: { flows: Flow[] }) {
  const totals = {
    Running: `${flows.filter((flow) => flow.state === "running").length} of ${flows.length}`,
    "Records a second": compact(sum(flows.map((flow) => flow.records_per_second))),
    "Offsets behind":
      compact(sum(flows.map((flow) => flow.offset_lag))) +
      (flows.some((flow) => flow.offset_lag === null) ? " +" : ""),
    "Rows written": compact(sum(flows.map((flow) => flow.rows_written))),
  };
  return (
    <dl className="totals">
      {Object.entries(totals).map(([name, value]) => (
        <div key={name} className="card">
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function Flows({ flows }: { flows: Flow[] }) {
  const [filter, setFilter] = useState("");
  const ordered = flows.toSorted((a, b) => rankOf(a) - rankOf(b));
  const matches = (flow: Flow) =>
    [shownName(flow), flow.topic, flow.table, flow.state]
      .join(" ")
      .toLowerCase()
      .includes(filter.trim().toLowerCase());
  return (
    <>
      <Concerns flows={ordered} />
      <Totals flows={flows} />
      <Card
        title={plural(flows.length, "flow")}
        actions={<Search label="Filter flows" value={filter} onChange={setFilter} />}
      >
        <Table
          items={ordered.filter(matches)}
          columns={COLUMNS}
          keyOf={(flow) => flow.id}
          empty={<Empty icon={SearchX} title="No flow matches" />}
        />
      </Card>
    </>
  );
}

export function Overview() {
  const query = useQuery(flowsQuery);
  const create = useIsAdmin() && (
    <Link href="/new" className="button primary">
      <Plus size={16} /> New flow
    </Link>
  );
  return (
    <Page
      title="Flows"
      summary="Every pipe and pipeline, from Kafka into Iceberg."
      actions={!!query.data?.length && create}
    >
      <Loaded query={query}>
        {(flows) =>
          flows.length > 0 ? (
            <Flows flows={flows} />
          ) : (
            <Card>
              <Empty icon={Waves} title="No flows yet">
                <p>
                  A flow loads a Kafka topic into an Iceberg table, exactly once. Start from a broker’s
                  address, or write one in <Link href="/sql">SQL</Link>.
                </p>
                {create}
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
