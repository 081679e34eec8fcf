#include <arrow/array/builder_base.h>
#include <arrow/scalar.h>

#include "base/arrow/status.h"
#include "query/sources/sources.h"
#include "query/types.h"

namespace lakepipe::query {
namespace {

class RowsSource final : public Source {
 public:
  RowsSource(const std::vector<Column>& columns, std::function<RowReader()> open) : open_(std::move(open)) {
    for (const Column& column : columns) types_.push_back(column.type);
  }

  std::vector<Type> types() const override { return types_; }

  Cursor Open(const std::vector<int>& columns) override {
    return [this, columns, read = open_()]() -> std::optional<Chunk> {
      const std::vector<Row> rows = read();
      if (rows.empty()) return std::nullopt;
      Chunk chunk{std::ssize(rows)};
      for (const int column : columns) chunk.columns.push_back(Build(rows, column));
      return chunk;
    };
  }

 private:
  std::shared_ptr<arrow::Array> Build(const std::vector<Row>& rows, int column) const {
    const auto type = ArrowType(types_[column]);
    const auto builder = Unwrap(arrow::MakeBuilder(type, arrow::system_memory_pool()));
    for (const Row& row : rows) {
      const Cell& cell = row.at(column);
      if (const auto* text = std::get_if<std::string>(&cell)) {
        Check(builder->AppendScalar(arrow::StringScalar(IsUtf8(*text) ? *text : Excerpt(*text, SIZE_MAX))));
      } else if (const auto* integer = std::get_if<int64_t>(&cell)) {
        Check(builder->AppendScalar(*Unwrap(arrow::MakeScalar(type, *integer))));
      } else if (const auto* real = std::get_if<double>(&cell)) {
        Check(builder->AppendScalar(arrow::DoubleScalar(*real)));
      } else {
        Check(builder->AppendNull());
      }
    }
    return Unwrap(builder->Finish());
  }

  std::vector<Type> types_;
  std::function<RowReader()> open_;
};

}  // namespace

ResolvedTable RowsTable(const std::vector<Column>& columns, std::vector<Row> rows) {
  return RowsTable(columns, [all = std::move(rows)]() -> RowReader {
    return [&all, next = all.begin()]() mutable {
      const auto first = next;
      next += std::min<std::ptrdiff_t>(all.end() - next, kChunkRows);
      return std::vector<Row>(first, next);
    };
  });
}

ResolvedTable RowsTable(const std::vector<Column>& columns, std::function<RowReader()> open) {
  return AsTable(columns, std::make_shared<RowsSource>(columns, std::move(open)));
}

}  // namespace lakepipe::query
