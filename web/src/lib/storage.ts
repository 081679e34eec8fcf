const PREFIX = "lakepipe.v1.";

/** A value that the browser keeps. Storage that is off, full or damaged acts as if it were empty. */
export function stored<T>(
  area: "localStorage" | "sessionStorage",
  key: string,
  fits: (value: unknown) => value is T,
) {
  let unsaved: T | undefined;
  return {
    get(this: void): T | undefined {
      try {
        const value: unknown = unsaved ?? JSON.parse(window[area].getItem(PREFIX + key) ?? "null");
        return fits(value) ? value : undefined;
      } catch {
        return undefined;
      }
    },
    set(this: void, value: T) {
      try {
        window[area].setItem(PREFIX + key, JSON.stringify(value));
        unsaved = undefined;
      } catch {
        unsaved = value;
      }
    },
  };
}

export const isText = (value: unknown) => typeof value === "string";
