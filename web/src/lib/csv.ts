import type { Rows } from "../api/client";
import { cellText, isNumeric } from "./format";

/** As in lakepipe sql: NULL is nothing, and text that a spreadsheet would run gets a leading quote. */
function field(value: unknown, isNumber = false) {
  if (value === null) return "";
  const plain = cellText(value);
  const text = !isNumber && /^[=+\-@\t\r]/.test(plain) ? `'${plain}` : plain;
  return text === "" || /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function downloadCsv({ columns, rows }: Rows) {
  const numeric = columns.map((column) => isNumeric(column.type));
  const lines = [
    columns.map((column) => field(column.name)),
    ...rows.map((row) => row.map((value, i) => field(value, numeric[i]))),
  ];
  const file = new Blob(
    lines.map((line) => line.join(",") + "\n"),
    { type: "text/csv" },
  );
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(file),
    download: "result.csv",
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
