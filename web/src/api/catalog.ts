import { quoteName } from "../lib/quote";
import { objectsQuery } from "./sql";

export interface Column {
  column_name: string;
  data_type: string;
  comment: string;
}

export const catalogsQuery = objectsQuery<{ name: string; type: string; uri: string | null }>(
  "SHOW CATALOGS",
);

export const schemasQuery = (catalog?: string) =>
  objectsQuery<{ schema_name: string }>(catalog ? `SHOW SCHEMAS IN ${quoteName(catalog)}` : "SHOW SCHEMAS");

/** These two take names as SQL writes them. */
export const tablesQuery = (schema: string) =>
  objectsQuery<{ table_name: string; is_external: boolean }>(`SHOW TABLES IN SCHEMA ${schema}`);

export const columnsQuery = (table: string) => objectsQuery<Column>(`DESC TABLE ${table}`);

export const connectionsQuery = objectsQuery<{ name: string; created_time: string }>("SHOW CONNECTIONS");
