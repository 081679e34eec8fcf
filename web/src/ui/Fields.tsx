import type { InputHTMLAttributes } from "react";

interface Bound {
  value: string;
  onChange: (value: string) => void;
}

type InputProps = Bound & { label: string } & Omit<InputHTMLAttributes<HTMLInputElement>, keyof Bound>;

export function Input({ label, onChange, ...rest }: InputProps) {
  return (
    <label className="field">
      <span>{label}</span>
      <input
        autoComplete="off"
        spellCheck={false}
        {...rest}
        onChange={(event) => onChange(event.target.value)}
      />
    </label>
  );
}

/** An option is a value, or a value and its text. */
export function Select({
  label,
  options,
  value,
  onChange,
}: Bound & { label: string; options: (string | [string, string])[] }) {
  return (
    <label className="field">
      <span>{label}</span>
      <select aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
        {options.map((option) => {
          const [key, text] = typeof option === "string" ? [option, option] : option;
          return (
            <option key={key} value={key}>
              {text}
            </option>
          );
        })}
      </select>
    </label>
  );
}

export function Choice({ options, value, onChange }: Bound & { options: string[] }) {
  return (
    <div className="choice" role="group">
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {option}
        </button>
      ))}
    </div>
  );
}

export function Search({ label, value, onChange }: Bound & { label: string }) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onChange={(event) => onChange(event.target.value)}
    />
  );
}
