#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <optional>

#include "base/text.h"
#include "sql/type.h"

namespace lakepipe::query {

using sql::Type;

struct Column {
  std::string name;
  Type type;
};

// DuckDB's vector size.
inline constexpr int64_t kChunkRows = 2048;

struct Chunk {
  int64_t rows = 0;            // From 1 to kChunkRows.
  arrow::ArrayVector columns;  // One of strings may be a dictionary array, of fewer than kChunkRows values.
};

// Gives nothing at the end.
using Cursor = std::function<std::optional<Chunk>()>;

// What a query will drop anyway, as far as that can be told from a source's columns alone.
struct Filter {
  enum Kind { kUnknown, kAnd, kOr, kNot, kIsNull, kIn, kLess, kGreater, kStartsWith };

  Kind kind = kUnknown;
  std::vector<Filter> operands;
  std::vector<int> path;  // The source's column, and then fields of structs.
  Type type;              // That it is compared as.
  bool is_zoned = false;  // On the way there it may be shifted by a time zone.
  Strings constants;      // In DuckDB's SQL, of that type.
};

// Rows that a query reads: a table, a topic, a SHOW. Nothing is read before a cursor is.
class Source {
 public:
  virtual ~Source() = default;

  // Each array must have the layout of ArrowType(its type); names and time zones do not matter.
  virtual std::vector<Type> types() const = 0;
  virtual Cursor Open(const std::vector<int>& columns) = 0;
  // Decides the order of joins.
  virtual int64_t EstimateRows() const { return 1000; }
  // Moves on to the newest data. A flow calls it for each batch.
  virtual void Refresh() {}
  // One that may leave out rows for which the filter is not true. Null if it would leave out none.
  virtual std::shared_ptr<Source> Where(const Filter&) const { return nullptr; }
};

}  // namespace lakepipe::query
