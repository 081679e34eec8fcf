"""The rows that the benchmark loads, and its query of each kind."""

from collections.abc import Mapping
from dataclasses import dataclass

# A type's name in SQL, a struct, or an array of the struct in the list. A field whose name ends in ? may be absent.
type Type = str | Columns | list[Columns]
type Columns = Mapping[str, Type]

TEXT_MAP = "MAP<STRING, STRING>"
ORDER = {
    "order_id": "BIGINT", "customer_id": "BIGINT", "status": "STRING", "country": "STRING", "sku": "STRING",
    "quantity": "INT", "amount": "DOUBLE", "express": "BOOLEAN", "session": "STRING", "note": "STRING",
    "created_at": "TIMESTAMP",
}  # fmt: skip
# In the order of events.cc. `items` is empty rather than absent, since Protobuf has no null lists.
EVENT: Columns = {
    "event_id": "BIGINT",
    "event_type": "STRING",
    "occurred_at": "TIMESTAMP",
    "session_id": "STRING",
    "user_id?": "BIGINT",
    "device": {"os": "STRING", "browser": "STRING", "screen_width?": "INT", "is_bot": "BOOLEAN"},
    "geo": {"country": "STRING", "city?": "STRING"},
    # Flink cannot declare a required field in an optional struct.
    "page?": {"url?": "STRING", "title?": "STRING", "referrer?": "STRING"},
    "duration_ms?": "INT",
    "target?": "STRING",
    "search_text?": "STRING",
    "result_count?": "INT",
    "stack?": "STRING",
    "amount?": "DOUBLE",
    "currency?": "STRING",
    "note?": "STRING",
    "properties": TEXT_MAP,
    "items": [
        {"sku": "STRING", "name": "STRING", "quantity": "INT", "price": "DOUBLE", "variant?": "STRING"}
    ],
}


def fields(columns: Columns) -> list[tuple[str, Type, bool]]:
    """The name and type of each, and whether it may be absent."""
    return [(name.removesuffix("?"), type, name.endswith("?")) for name, type in columns.items()]


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    # The first is the id.
    columns: Columns
    added: Columns
    expression: str
    filter: str
    # What the checker hashes, in DuckDB's SQL.
    cells: str = "*"

    @property
    def output(self) -> Columns:
        return {**self.columns, **self.added}

    def query(self, source: str) -> str:
        return f"SELECT *, {self.expression} FROM {source} WHERE {self.filter}"


FILTER = "status = 'paid' AND amount > 0"
ORDERS = Dataset("orders", ORDER, {"amount_with_tax": "DOUBLE"}, "amount * 1.10", FILTER)
WIDE_ORDERS = Dataset(
    "orders",
    ORDER | {f"extra_{n}": ("BIGINT", "DOUBLE", "STRING")[n % 3] for n in range(189)},
    ORDERS.added,
    ORDERS.expression,
    FILTER,
)
EVENTS = Dataset(
    "events",
    EVENT,
    {"segment": "STRING"},
    "concat(geo.country, '/', device.os)",
    "event_type <> 'heartbeat' AND NOT device.is_bot",
    # A map's entries have no order, and Flink reads Protobuf's empty list as NULL.
    "* REPLACE (list_sort(map_entries(properties)) AS properties, coalesce(items, []) AS items)",
)
