import { History as HistoryIcon } from "lucide-react";
import { useState } from "react";
import { Empty } from "../../ui/Page";
import { history } from "./memory";

export function History({ onPick }: { onPick: (sql: string) => void }) {
  const [, setClearedAt] = useState(0);
  const entries = history.get() ?? [];
  if (entries.length === 0) return <Empty icon={HistoryIcon} title="Nothing has run yet" />;
  return (
    <>
      <ul className="history" aria-label="History">
        {entries.map(({ sql, millis, failed }) => (
          <li key={sql}>
            <button onClick={() => onPick(sql)}>
              <code>{sql.slice(0, 200)}</code>
              <span className="muted">
                {new Date(millis).toLocaleString()} {failed && "· failed"}
              </span>
            </button>
          </li>
        ))}
      </ul>
      <button
        onClick={() => {
          history.set([]);
          setClearedAt(Date.now());
        }}
      >
        Clear history
      </button>
    </>
  );
}
