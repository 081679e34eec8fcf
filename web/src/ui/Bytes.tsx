import { useState } from "react";
import { byteSize } from "../lib/format";
import { Choice } from "./Fields";

const MOST_SHOWN_BYTES = 16_384;

const decode = (base64: string) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
const hex = (byte: number, digits = 2) => byte.toString(16).padStart(digits, "0");

/** Characters that are invisible or reorder others are spelt out, since they may be the very fault. */
const visible = (bytes: Uint8Array) =>
  new TextDecoder("utf-8", { ignoreBOM: true })
    .decode(bytes)
    .replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (character) => `\\u${hex(character.codePointAt(0) ?? 0, 4)}`);

function hexDump(bytes: Uint8Array) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const line = [...bytes.subarray(at, at + 16)];
    const text = line.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "·")).join("");
    lines.push(
      `${hex(at, 4)}  ${line
        .map((byte) => hex(byte))
        .join(" ")
        .padEnd(47)}  ${text}`,
    );
  }
  return lines.join("\n");
}

/** The start of a key or a value, as text. */
export const excerpt = (base64?: string | null) =>
  base64 == null ? "NULL" : visible(decode(base64.slice(0, 400)));

export function Bytes({ base64 }: { base64?: string | null }) {
  const [chosen, choose] = useState<string>();
  if (base64 == null) return <p className="muted">No value: a tombstone.</p>;
  const all = decode(base64);
  const bytes = all.subarray(0, MOST_SHOWN_BYTES);
  const text = visible(bytes);
  const form = chosen ?? (/\ufffd.|\\u0000/.test(text) ? "Hex" : "Text");
  return (
    <div className="stack tight">
      <div className="row between">
        <span className="muted">
          {byteSize(all.length)}
          {all.length > bytes.length && `, of which the first ${byteSize(bytes.length)}`}
        </span>
        <Choice options={["Text", "Hex"]} value={form} onChange={choose} />
      </div>
      <pre className={`bytes ${form === "Hex" ? "dump" : ""}`} tabIndex={0}>
        {form === "Hex" ? hexDump(bytes) : text}
      </pre>
    </div>
  );
}
