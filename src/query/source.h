#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <optional>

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
  int64_t rows = 0;  // From 1 to kChunkRows.
  arrow::ArrayVector columns;
};

// Gives nothing at the end.
using Cursor = std::function<std::optional<Chunk>()>;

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
};

}  // namespace lakepipe::query
