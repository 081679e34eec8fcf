#include "iceberg/parquet_reader.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <numeric>
#include <set>

#include "base/arrow_status.h"
#include "base/ids.h"
#include "base/limits.h"

namespace lakepipe::iceberg {
namespace {

// Each read from S3 is a request, so they are few and large.
constexpr int64_t kRemoteReadBytes = 4 * limits::kMiB;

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

ArrayPointer UuidsAsText(const arrow::Array& array) {
  arrow::StringBuilder texts;
  for (const auto bytes : static_cast<const arrow::FixedSizeBinaryArray&>(array))
    Check(bytes ? texts.Append(UuidText(*bytes)) : texts.AppendNull());
  return Unwrap(texts.Finish());
}

// From the type that a file was written with to the table's present one.
ArrayPointer Conform(ArrayPointer array, const TypePointer& type) {
  if (array->type_id() == arrow::Type::EXTENSION)
    array = static_cast<const arrow::ExtensionArray&>(*array).storage();
  if (array->type_id() == arrow::Type::FIXED_SIZE_BINARY && type->id() == arrow::Type::STRING)
    return UuidsAsText(*array);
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

// Given that `rows` take `bytes`.
int64_t RowsThatFit(int64_t rows, int64_t bytes) {
  if (rows <= 0 || bytes < rows) return INT64_MAX;
  return std::max<int64_t>(ParquetReader::kBatchBytes / (bytes / rows), 1);
}

}  // namespace

ParquetReader::ParquetReader(FileIo& io, const DataFile& file, const Schema& wanted, int64_t batch_rows)
    : schema_(ToArrow(wanted)), most_rows_(batch_rows) {
  if (file.format != "PARQUET" || file.key_metadata) {
    throw Error(kUnsupported, "{} is {}, and only plain Parquet can be read", file.path,
                file.key_metadata ? "encrypted" : file.format)
        .Hint("Rewrite it with the engine that added it");
  }
  parquet::ReaderProperties properties(arrow::system_memory_pool());
  properties.enable_buffered_stream();
  if (IsS3(file.path))
    properties.set_buffer_size(
        std::min<int64_t>(kRemoteReadBytes, 8 * kRemoteReadBytes / std::max(schema_->num_fields(), 1)));
  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_pre_buffer(false);
  const auto source =
      IsS3(file.path) && file.bytes <= kRemoteReadBytes
          ? std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(io.Read(file.path)))
          : io.Open(file.path);
  parquet::arrow::FileReaderBuilder builder;
  if (const arrow::Status status = builder.Open(source, properties); !status.ok()) {
    throw Error(status.IsIOError() && IsS3(file.path) ? kStorage : kCorrupt, "cannot read {}: {}", file.path,
                status.message());
  }
  file_ = Unwrap(builder.memory_pool(arrow::system_memory_pool())->properties(arrow_properties)->Build());

  const auto footer = file_->parquet_reader()->metadata();
  std::vector<int> leaves;
  for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
    const int id = footer->schema()->GetColumnRoot(leaf)->field_id();
    if (id < 0)
      throw Error(kUnsupported, "{} has no field ids", file.path)
          .Hint("Rewrite it with the engine that added it");
    if (std::ranges::contains(wanted.fields, id, &Field::id)) leaves.push_back(leaf);
  }
  std::vector<int> row_groups(footer->num_row_groups());
  std::iota(row_groups.begin(), row_groups.end(), 0);
  int64_t largest_group = 1;
  for (const int group : row_groups) {
    const auto chunks = footer->RowGroup(group);
    int64_t bytes = 0;
    for (const int leaf : leaves) bytes += chunks->ColumnChunk(leaf)->total_uncompressed_size();
    largest_group = std::max(largest_group, bytes);
    most_rows_ = std::min(most_rows_, RowsThatFit(chunks->num_rows(), bytes));
  }
  // A dictionary hides how large the rows are, so a first few are read to find out.
  file_->set_batch_size(leaves.empty() ? most_rows_ : std::min(most_rows_, RowsThatFit(1, largest_group)));
  batches_ = Unwrap(file_->GetRecordBatchReader(row_groups, leaves));
}

ParquetReader::~ParquetReader() = default;

std::shared_ptr<arrow::RecordBatch> ParquetReader::Next() {
  const auto batch = Unwrap(batches_->Next());
  if (!batch) return nullptr;
  file_->set_batch_size(
      std::min(most_rows_, RowsThatFit(batch->num_rows(), arrow::util::TotalBufferSize(*batch))));
  arrow::ArrayVector columns;
  for (const auto& field : schema_->fields()) {
    columns.push_back(
        ConformById(batch->schema()->fields(), batch->column_data(), *field, batch->num_rows()));
  }
  return arrow::RecordBatch::Make(schema_, batch->num_rows(), std::move(columns));
}

}  // namespace lakepipe::iceberg
