import type { Schemas } from "../api/client";
import { count, plural } from "../lib/format";
import { Grid } from "./Grid";
import { Notice } from "./Notice";

const SHOWN_REJECTIONS = 5;

/** What a flow would make of some records. */
export function Preview({
  outcome,
  records,
}: {
  outcome: Schemas["DryRun"];
  records: Schemas["KafkaRecord"][];
}) {
  const { rows, rejections, records_filtered: filtered } = outcome;
  return (
    <section className="stack tight" aria-label="Preview">
      <Notice tone={rejections.length > 0 || filtered > 0 ? "warn" : "good"}>
        {count(records.length - rejections.length)} of {plural(records.length, "record")} would pass, giving{" "}
        {plural(rows.length, "row")}.{filtered > 0 && ` The query filters out ${count(filtered)}.`} Nothing
        has been written.
        {rejections.slice(0, SHOWN_REJECTIONS).map(({ record, error }) => (
          <p key={record}>
            <b>
              Partition {records[record]?.partition}, offset {records[record]?.offset}:
            </b>{" "}
            {error}
          </p>
        ))}
      </Notice>
      {rows.length > 0 && (
        <div className="framed short">
          <Grid result={outcome} />
        </div>
      )}
    </section>
  );
}
