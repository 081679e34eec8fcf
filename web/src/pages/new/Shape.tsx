import { useQuery } from "@tanstack/react-query";
import { tablesQuery } from "../../api/catalog";
import type { Schemas } from "../../api/client";
import { count, plural } from "../../lib/format";
import { excerpt } from "../../ui/Bytes";
import { Input, Select } from "../../ui/Fields";
import { Notice } from "../../ui/Notice";
import { Table } from "../../ui/Table";
import type { Choices, PlannedColumn } from "./plan";

const SHOWN_MESSAGES = 5;

export function Messages({ sample }: { sample: Schemas["TopicSample"] }) {
  return (
    <>
      <p className="muted">
        {plural(sample.partitions, "partition")}, {plural(sample.offsets, "offset")}. The newest{" "}
        {count(sample.sampled_records)} look like <b>{sample.format}</b>.
      </p>
      <Table
        items={sample.records.slice(0, SHOWN_MESSAGES)}
        keyOf={(record) => `${record.partition}/${record.offset}`}
        columns={[
          {
            title: "Partition / offset",
            style: "time",
            cell: (record) => `${record.partition} / ${record.offset}`,
          },
          {
            title: "Message",
            style: "mono clipped",
            cell: (record) => <span title={excerpt(record.value)}>{excerpt(record.value)}</span>,
          },
        ]}
      />
    </>
  );
}

export function Shape({ choices, onChange }: { choices: Choices; onChange: (choices: Choices) => void }) {
  const tables = useQuery(tablesQuery("public")).data;
  const exists = tables?.some(
    (one) => !one.is_external && one.table_name === choices.table.trim().toLowerCase(),
  );
  const bind = (key: Exclude<keyof Choices, "columns">) => ({
    value: choices[key],
    onChange: (value: string) => onChange({ ...choices, [key]: value }),
  });
  const change = (column: PlannedColumn, part: Partial<PlannedColumn>) =>
    onChange({
      ...choices,
      columns: choices.columns.map((one) => (one === column ? { ...one, ...part } : one)),
    });
  return (
    <>
      <ul className="columns" aria-label="Columns">
        {choices.columns.map((column) => (
          <li key={column.name}>
            <label title={column.name}>
              <input
                type="checkbox"
                checked={column.isKept}
                onChange={(event) => change(column, { isKept: event.target.checked })}
              />
              <span>{column.name}</span>
            </label>
            <input
              aria-label={`Type of ${column.name}`}
              spellCheck={false}
              value={column.type}
              onChange={(event) => change(column, { type: event.target.value })}
            />
          </li>
        ))}
      </ul>
      <div className="fields">
        <Input label="Table" {...bind("table")} />
        <Select
          label="Start at"
          options={[
            ["earliest", "The oldest record"],
            ["latest", "New records only"],
          ]}
          {...bind("start")}
        />
        <Select
          label="Commit every"
          options={["1 second", "10 seconds", "1 minute", "5 minutes"]}
          {...bind("interval")}
        />
      </div>
      {exists && (
        <Notice tone="warn">
          This table exists. The flow will add rows to it, and any columns that it lacks.
        </Notice>
      )}
      <Input
        label="Keep only rows where"
        placeholder="An optional condition, such as amount > 0"
        {...bind("filter")}
      />
    </>
  );
}
