import { useVirtualizer } from "@tanstack/react-virtual";
import { useMemo, useRef, useState, type KeyboardEvent } from "react";
import type { Rows } from "../api/client";
import { cellText, isNumeric } from "../lib/format";
import { Code } from "./Code";
import { Dialog } from "./Dialog";

/** Browsers limit an element's height. */
export const MOST_GRID_ROWS = 100_000;
const ROW_PIXELS = 28;
const CELL_CHARACTERS = 80;
const MOVES: Record<string, [number, number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-20, 0],
  PageDown: [20, 0],
  Home: [-Infinity, 0],
  End: [Infinity, 0],
};

const clamp = (value: number, most: number) => Math.max(0, Math.min(value, most));

function columnWidths({ columns, rows }: Rows) {
  const sample = [...rows.slice(0, 100), ...rows.slice(-100)];
  return columns.map(({ name, type }, i) => {
    const lengths = sample.map((row) => cellText(row[i]).length);
    const characters = Math.max(name.length + Math.min(type.length, 16) + 1, ...lengths);
    return `${Math.min(characters, CELL_CHARACTERS) + 4}ch`;
  });
}

/** Draws only the rows in view. Arrow keys move, and Enter shows a value whole. */
export function Grid({ result }: { result: Rows }) {
  const { columns, rows } = result;
  const shown = Math.min(rows.length, MOST_GRID_ROWS);
  const scroller = useRef<HTMLDivElement>(null);
  const [[row, column], setCursor] = useState<[number, number]>([0, 0]);
  const [isOpen, setOpen] = useState(false);
  const gridTemplateColumns = useMemo(() => `8ch ${columnWidths(result).join(" ")}`, [result]);
  const view = useVirtualizer({
    count: shown,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_PIXELS,
    overscan: 10,
    paddingStart: ROW_PIXELS,
    scrollPaddingStart: ROW_PIXELS,
  });

  function onKeyDown(event: KeyboardEvent) {
    const move = MOVES[event.key];
    if (shown === 0 || (!move && event.key !== "Enter")) return;
    event.preventDefault();
    if (!move) return setOpen(true);
    const next: [number, number] = [
      clamp(row + move[0], shown - 1),
      clamp(column + move[1], columns.length - 1),
    ];
    setCursor(next);
    view.scrollToIndex(next[0]);
    const headers = scroller.current?.querySelectorAll("[role=columnheader]");
    if (move[1]) headers?.[next[1]]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  return (
    <>
      <div
        className="grid"
        role="grid"
        aria-label="Rows"
        aria-rowcount={shown + 1}
        tabIndex={0}
        ref={scroller}
        onKeyDown={onKeyDown}
      >
        <div style={{ height: view.getTotalSize() }}>
          <div role="row" className="head" style={{ gridTemplateColumns }}>
            <div />
            {columns.map(({ name, type }, i) => (
              <div
                role="columnheader"
                key={i}
                title={`${name} ${type}`}
                className={isNumeric(type) ? "number" : ""}
              >
                <b>{name}</b> {type}
              </div>
            ))}
          </div>
          {view.getVirtualItems().map(({ index, start }) => (
            <div role="row" key={index} aria-rowindex={index + 2} style={{ gridTemplateColumns, top: start }}>
              <div role="rowheader">{index + 1}</div>
              {columns.map(({ type }, i) => (
                <div
                  role="gridcell"
                  key={i}
                  aria-selected={index === row && i === column}
                  className={`${isNumeric(type) ? "number" : ""} ${rows[index]?.[i] === null ? "null" : ""}`}
                  onClick={() => setCursor([index, i])}
                  onDoubleClick={() => setOpen(true)}
                >
                  {cellText(rows[index]?.[i]).slice(0, 2 * CELL_CHARACTERS)}
                </div>
              ))}
            </div>
          ))}
        </div>
      </div>
      {isOpen && (
        <Dialog title={`${columns[column]?.name}, row ${row + 1}`} onClose={() => setOpen(false)} wide>
          <Code text={cellText(rows[row]?.[column])} plain />
        </Dialog>
      )}
    </>
  );
}
