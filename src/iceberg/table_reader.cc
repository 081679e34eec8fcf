#include "iceberg/table_reader.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <numeric>
#include <set>

#include "base/arrow_status.h"

namespace lakepipe::iceberg {
namespace {

using ArrayPointer = std::shared_ptr<arrow::Array>;
using TypePointer = std::shared_ptr<arrow::DataType>;

ArrayPointer Conform(ArrayPointer array, const TypePointer& type);

ArrayPointer ConformById(const arrow::FieldVector& fields, const arrow::ArrayDataVector& arrays,
                         const arrow::Field& wanted, int64_t length) {
  for (size_t i = 0; i < fields.size(); ++i) {
    if (FieldIdOf(*fields[i]) == FieldIdOf(wanted))
      return Conform(arrow::MakeArray(arrays[i]), wanted.type());
  }
  return Unwrap(arrow::MakeArrayOfNull(wanted.type(), length));
}

// From the type that a file was written with to the table's present one.
ArrayPointer Conform(ArrayPointer array, const TypePointer& type) {
  if (type->num_fields() == 0)
    return array->type()->Equals(type) ? array : Unwrap(arrow::compute::Cast(*array, type));
  if (array->type_id() == arrow::Type::LARGE_LIST) {
    array = Unwrap(arrow::compute::Cast(*array, arrow::list(array->type()->field(0))));
  }
  const auto data = array->data()->Copy();
  if (type->id() == arrow::Type::STRUCT) {
    data->child_data.clear();
    for (const auto& field : type->fields()) {
      data->child_data.push_back(
          ConformById(array->type()->fields(), array->data()->child_data, *field, data->offset + data->length)
              ->data());
    }
  } else {
    data->child_data[0] = Conform(arrow::MakeArray(data->child_data[0]), type->field(0)->type())->data();
  }
  data->type = type;
  return arrow::MakeArray(data);
}

}  // namespace

TableReader::TableReader(Table table, std::vector<DataFile> files, const std::vector<int>& columns,
                         int64_t batch_rows)
    : table_(std::move(table)), files_(std::move(files)), batch_rows_(batch_rows) {
  Schema projected;
  for (const int column : columns) projected.fields.push_back(table_.metadata->schema().fields.at(column));
  schema_ = ToArrow(projected);
}

TableReader::~TableReader() = default;

void TableReader::Open(const DataFile& file) {
  batches_.reset();
  parquet::ReaderProperties properties(arrow::system_memory_pool());
  properties.enable_buffered_stream();
  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_batch_size(batch_rows_);
  arrow_properties.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  if (const arrow::Status status = builder.Open(table_.io->Open(file.path), properties); !status.ok()) {
    throw Error(kCorrupt, "cannot read {}: {}", file.path, status.message());
  }
  file_ = Unwrap(builder.memory_pool(arrow::system_memory_pool())->properties(arrow_properties)->Build());

  std::set<int> wanted;
  for (const auto& field : schema_->fields()) wanted.insert(FieldIdOf(*field));
  const auto footer = file_->parquet_reader()->metadata();
  std::vector<int> leaves;
  for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
    const int id = footer->schema()->GetColumnRoot(leaf)->field_id();
    if (id < 0)
      throw Error(kUnsupported, "{} has no field ids", file.path)
          .Hint("Rewrite it with the engine that added it");
    if (wanted.contains(id)) leaves.push_back(leaf);
  }
  std::vector<int> row_groups(footer->num_row_groups());
  std::iota(row_groups.begin(), row_groups.end(), 0);
  batches_ = Unwrap(file_->GetRecordBatchReader(row_groups, leaves));
}

std::shared_ptr<arrow::RecordBatch> TableReader::Next() {
  std::shared_ptr<arrow::RecordBatch> batch;
  while (!batches_ || !(batch = Unwrap(batches_->Next()))) {
    if (next_file_ == files_.size()) return nullptr;
    Open(files_[next_file_++]);
  }
  arrow::ArrayVector columns;
  for (const auto& field : schema_->fields()) {
    columns.push_back(
        ConformById(batch->schema()->fields(), batch->column_data(), *field, batch->num_rows()));
  }
  return arrow::RecordBatch::Make(schema_, batch->num_rows(), std::move(columns));
}

}  // namespace lakepipe::iceberg
