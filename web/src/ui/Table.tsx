import type { ReactNode } from "react";

export interface TableColumn<T> {
  title: string;
  cell: (item: T) => ReactNode;
  /** Classes of table.css, such as "number" or "wide-only". */
  style?: string;
}

interface Props<T> {
  items: T[];
  columns: TableColumn<T>[];
  keyOf: (item: T) => string;
  empty?: ReactNode;
}

export function Table<T>({ items, columns, keyOf, empty }: Props<T>) {
  if (items.length === 0) return empty;
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {columns.map(({ title, style }) => (
              <th key={title} className={style}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item) => (
            <tr key={keyOf(item)}>
              {columns.map(({ title, style, cell }) => (
                <td key={title} className={style}>
                  {cell(item)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
