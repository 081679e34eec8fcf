import { serverUrl, token } from "../../api/client";
import { quoteName } from "../../lib/quote";
import { Code } from "../../ui/Code";
import { Loaded, Notice } from "../../ui/Notice";
import { Card } from "../../ui/Page";
import { useDescription } from "./description";

function recipes(schema: string, name: string) {
  const url = `${serverUrl}/iceberg`;
  const hasTokens = !!token.get();
  const standard = (part: string) => `"${part.replaceAll('"', '""')}"`;
  return {
    PyIceberg: [
      "from pyiceberg.catalog.rest import RestCatalog",
      `catalog = RestCatalog("lakepipe", uri="${url}"${hasTokens ? ', token="<token>"' : ""})`,
      `rows = catalog.load_table((${JSON.stringify(schema)}, ${JSON.stringify(name)})).scan().to_arrow()`,
    ],
    DuckDB: [
      `ATTACH '' AS lakepipe (TYPE iceberg, ENDPOINT '${url}', ${hasTokens ? "TOKEN '<token>'" : "AUTHORIZATION_TYPE 'none'"});`,
      `SELECT * FROM lakepipe.${standard(schema)}.${standard(name)};`,
    ],
    Spark: [
      "spark.sql.catalog.lakepipe = org.apache.iceberg.spark.SparkCatalog",
      "spark.sql.catalog.lakepipe.type = rest",
      `spark.sql.catalog.lakepipe.uri = ${url}`,
      ...(hasTokens ? ["spark.sql.catalog.lakepipe.token = <token>"] : []),
      "",
      `SELECT * FROM ${quoteName("lakepipe", schema, name)}`,
    ],
  };
}

export function Attach({ table }: { table: string }) {
  return (
    <Loaded query={useDescription(table)}>
      {({ details }) => {
        const [, schema, name] = /^lakepipe\.([^.]+)\.(.+)$/s.exec(details.name ?? "") ?? [];
        if (!schema || !name)
          return (
            <Notice tone="quiet">This table is in another catalog. Point other engines at that one.</Notice>
          );
        return (
          <>
            <Notice tone="quiet">
              The server is a read-only Iceberg REST catalog. Engines read the files themselves, so they must
              be able to reach <code>{details.location}</code>.
            </Notice>
            {Object.entries(recipes(schema, name)).map(([engine, lines]) => (
              <Card key={engine} title={engine}>
                <Code text={lines.join("\n")} plain={engine !== "DuckDB"} />
              </Card>
            ))}
          </>
        );
      }}
    </Loaded>
  );
}
