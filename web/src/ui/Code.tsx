import { classHighlighter, highlightCode } from "@lezer/highlight";
import { Check, Copy } from "lucide-react";
import { useMemo, useState, type ReactNode } from "react";
import { dialect } from "../editor/dialect";

function highlighted(sql: string) {
  const parts: ReactNode[] = [];
  const add = (text: string, classes: string) =>
    parts.push(
      <span key={parts.length} className={classes}>
        {text}
      </span>,
    );
  highlightCode(sql, dialect.language.parser.parse(sql), classHighlighter, add, () => parts.push("\n"));
  return parts;
}

/** SQL to read, unless it is `plain`. */
export function Code({ text, plain }: { text: string; plain?: boolean }) {
  const content = useMemo(() => (plain ? text : highlighted(text)), [text, plain]);
  const [copied, setCopied] = useState<string>();
  return (
    <div className="code">
      <pre>{content}</pre>
      {window.isSecureContext && (
        <button
          type="button"
          className="bare"
          aria-label="Copy"
          onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(text))}
        >
          {copied === text ? <Check size={14} /> : <Copy size={14} />}
        </button>
      )}
    </div>
  );
}
