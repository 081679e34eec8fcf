import { settingLines } from "../../lib/format";
import { Loaded } from "../../ui/Notice";
import { Card, Facts } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { useDescription } from "./description";

export function Schema({ table }: { table: string }) {
  return (
    <Loaded query={useDescription(table)}>
      {({ columns, details }) => (
        <>
          <Card title="Columns">
            <Table
              items={columns}
              keyOf={(column) => column.column_name}
              columns={[
                { title: "Name", style: "name", cell: (column) => column.column_name },
                { title: "Type", style: "mono", cell: (column) => column.data_type },
                { title: "Comment", cell: (column) => column.comment },
              ]}
            />
          </Card>
          <Card title="Details">
            <Facts
              facts={Object.entries(details).flatMap(([name, value]) =>
                value && value !== "()"
                  ? [
                      [
                        name.replaceAll("_", " "),
                        <pre>{name === "properties" ? settingLines(value) : value}</pre>,
                      ],
                    ]
                  : [],
              )}
            />
          </Card>
        </>
      )}
    </Loaded>
  );
}
