import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { MailCheck, RefreshCw } from "lucide-react";
import { useState } from "react";
import { useIsAdmin } from "../../api/account";
import { refreshAll } from "../../api/cache";
import type { Flow } from "../../api/client";
import { definitionQuery } from "../../api/flows";
import { count, plural, utcTime } from "../../lib/format";
import { Bytes, excerpt } from "../../ui/Bytes";
import { Search } from "../../ui/Fields";
import { Loaded, Notice } from "../../ui/Notice";
import { Card, Empty, Facts } from "../../ui/Page";
import { lettersQuery, replay, type Letter, type Replayed } from "./letters";
import { Mend } from "./Mend";

const keyOf = (letter: Letter) => `${letter.partition}/${letter.offset}/${letter.rejected_at}`;

function Reader({ letters }: { letters: Letter[] }) {
  const [chosen, choose] = useState<string>();
  const letter = letters.find((one) => keyOf(one) === chosen) ?? letters[0];
  if (!letter) return null;
  const facts: [string, string][] = [
    ["Rejected at", `${utcTime(letter.rejected_at)} UTC`],
    ["Key", excerpt(letter.key)],
    ...Object.entries(letter.headers ?? {}).map(([name, value]): [string, string] => [
      `Header ${name}`,
      excerpt(value),
    ]),
  ];
  return (
    <div className="letters">
      <ul aria-label="Letters">
        {letters.map((one) => (
          <li key={keyOf(one)}>
            <button aria-current={one === letter} onClick={() => choose(keyOf(one))}>
              <b>
                Partition {one.partition}, offset {one.offset}
              </b>
              <span className="muted">{one.error}</span>
            </button>
          </li>
        ))}
      </ul>
      <article className="stack tight" aria-label="Letter">
        <Notice tone="warn">{letter.error}</Notice>
        <Bytes key={keyOf(letter)} base64={letter.value} />
        <Facts facts={facts} />
      </article>
    </div>
  );
}

function ReplayReport({ replayed, rows_inserted, still_open, first_error }: Replayed) {
  return (
    <Notice tone={still_open > 0 ? "warn" : "good"}>
      Replayed {plural(replayed, "letter")} into {plural(rows_inserted, "row")}.
      {still_open > 0 && ` Still open: ${count(still_open)}. The first: ${first_error}`}
    </Notice>
  );
}

export function DeadLetters({ flow }: { flow: Flow }) {
  const isAdmin = useIsAdmin();
  const [filter, setFilter] = useState("");
  const query = useQuery({
    ...lettersQuery(flow, filter),
    placeholderData: keepPreviousData,
    // A list that is being read stays as it is. An empty one follows the flow.
    refetchInterval: ({ state }) => !filter && !!flow.dead_letters && state.data?.length === 0 && 2000,
  });
  const definition = useQuery(definitionQuery(flow.id));
  const replaying = useMutation({
    mutationFn: (script?: string) => replay(flow, script),
    onSettled: refreshAll,
  });
  const letters = query.data ?? [];
  return (
    <>
      <Card
        title={
          (flow.dead_letters ?? 0) > letters.length && letters.length > 0
            ? `${letters.length} of ${count(flow.dead_letters)} open letters`
            : "Open letters"
        }
        actions={
          <>
            <Search label="Filter by reason" value={filter} onChange={setFilter} />
            <button aria-label="Refresh" title="Refresh" onClick={() => void query.refetch()}>
              <RefreshCw size={14} />
            </button>
          </>
        }
      >
        <Loaded query={query}>
          {() =>
            letters.length > 0 ? (
              <Reader letters={letters} />
            ) : (
              <Empty icon={MailCheck} title={filter ? "No letter has that reason" : "No dead letters"}>
                <p>
                  A record that cannot be loaded waits here, with its bytes and the reason, until it is
                  replayed.
                </p>
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {replaying.data && <ReplayReport {...replaying.data} />}
      {isAdmin && (letters.length > 0 || filter) && (
        <Loaded query={definition}>
          {(current) => (
            <Mend key={current.script} definition={current} letters={letters} replaying={replaying} />
          )}
        </Loaded>
      )}
    </>
  );
}
