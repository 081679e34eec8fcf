#include "flow/batch/changed_rows.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include "base/arrow/status.h"
#include "base/arrow/take.h"
#include "iceberg/spec/metadata_columns.h"
#include "iceberg/write/row_copy.h"
#include "query/sources/table_source.h"

namespace lakepipe::flow {
namespace {

using query::RowAction;

// Sorts the rows of a change's plan into positions to delete and rows to write.
class ChangedRows {
 public:
  ChangedRows(const query::Plan& plan, const iceberg::Table& table, MemoryBudget& memory, RowCounts& counts)
      : plan_(plan),
        table_(table),
        written_schema_(iceberg::ToArrow(iceberg::CopiedSchema(*table.metadata))),
        counts_(counts),
        writer_(table, memory) {}

  std::shared_ptr<arrow::Schema> PlanSchema() const {
    arrow::FieldVector fields =
        !plan_.writes_rows ? arrow::FieldVector() : iceberg::ToArrow(table_.metadata->schema())->fields();
    fields.insert(fields.end(),
                  {iceberg::ToArrow(iceberg::kRowIdField), arrow::field("file", arrow::int32()),
                   arrow::field("position", arrow::int64()), arrow::field("action", arrow::int32())});
    return arrow::schema(std::move(fields));
  }

  void Take(const std::shared_ptr<arrow::RecordBatch>& rows) {
    const int width = rows->num_columns() - query::kChangeColumns;
    const auto* files = rows->column_data(width + query::kChangedFile)->GetValues<int32_t>(1);
    const auto* positions = rows->column_data(width + query::kChangedPosition)->GetValues<int64_t>(1);
    const auto* actions = rows->column_data(width + query::kRowAction)->GetValues<RowAction>(1);
    std::vector<int32_t> written;
    for (int32_t row = 0; row < rows->num_rows(); ++row) {
      Note(actions[row], files[row], positions[row]);
      if (actions[row] == RowAction::kUpdate || actions[row] == RowAction::kInsert) written.push_back(row);
    }
    if (!written.empty())
      Write(std::ssize(written) == rows->num_rows() ? *rows : *TakeRows(rows, written), width);
  }

  const std::map<int, iceberg::Positions>& deleted() const { return deleted_; }
  std::vector<iceberg::DataFile> Finish() { return writer_.Finish(); }

 private:
  void Note(RowAction action, int file, int64_t position) {
    if (action == RowAction::kInsert) {
      ++counts_.inserted;
      return;
    }
    if (plan_.refuses_second_match && !matched_[file].Add(position)) {
      throw Error(kBadValue, "a row of {} matches more than one row of the source, so nothing was changed",
                  table_.name.ToString())
          .Hint(
              "Keep one source row for each, as with QUALIFY row_number() OVER (PARTITION BY key ORDER BY "
              "...) = 1");
    }
    if (action != RowAction::kKeep && deleted_[file].Add(position))
      ++(action == RowAction::kDelete ? counts_.deleted : counts_.updated);
  }

  // An updated row keeps its id, and inherits its commit's sequence number.
  void Write(const arrow::RecordBatch& rows, int width) {
    const bool has_lineage = table_.metadata->has_row_lineage();
    arrow::ArrayVector columns = rows.columns();
    columns.resize(has_lineage ? width + 1 : width);
    if (has_lineage) columns.push_back(Unwrap(arrow::MakeArrayOfNull(arrow::int64(), rows.num_rows())));
    writer_.Write(arrow::RecordBatch::Make(written_schema_, rows.num_rows(), std::move(columns)));
  }

  const query::Plan& plan_;
  const iceberg::Table& table_;
  std::shared_ptr<arrow::Schema> written_schema_;
  RowCounts& counts_;
  iceberg::TableWriter writer_;
  // By the file's number.
  std::map<int, iceberg::Positions> matched_;
  std::map<int, iceberg::Positions> deleted_;
};

}  // namespace

void ChangeRows(const Services& services, const query::Plan& plan, const iceberg::Table& table,
                const std::vector<iceberg::ScanFile>& files, iceberg::RowDelta& delta, RowCounts& counts) {
  static_cast<query::TableSource&>(*plan.sources[0]).ReadOnly(files);
  ChangedRows rows(plan, table, services.memory, counts);
  query::PreparedQuery(services.engine, plan.sql, plan.sources, rows.PlanSchema())
      .Run([&](const auto& batch) { rows.Take(batch); });
  delta.Add(rows.Finish());
  delta.DeleteRows(files, rows.deleted());
}

}  // namespace lakepipe::flow
