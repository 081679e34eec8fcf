import { createContext } from "react";

/** An object, so that the same text can be handed over twice. */
export interface Handover {
  sql: string;
}

export const OpenInEditor = createContext<(sql: string) => void>(() => {
  throw new Error("There is no editor outside the app");
});
