#include "server/spark/arrow_ipc.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include <nlohmann/json.hpp>

#include "base/arrow/retype.h"
#include "base/arrow/status.h"
#include "base/limits.h"
#include "query/sources/sources.h"
#include "query/types.h"
#include "server/spark/protocol.h"
#include "sql/statement.h"

namespace lakepipe::server::connect {
namespace {

using query::Type;

std::shared_ptr<arrow::DataType> SparkType(const Type& type) {
  switch (type.kind) {
    case Type::kNull: return arrow::null();
    case Type::kTimestamp: return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case Type::kDayInterval: return arrow::duration(arrow::TimeUnit::MICRO);
    case Type::kArray: return arrow::list(arrow::field("element", SparkType(type.children[0])));
    case Type::kMap: return arrow::map(SparkType(type.children[0]), SparkType(type.children[1]));
    case Type::kStruct: break;
    default: return query::ArrowType(type);
  }
  arrow::FieldVector fields;
  for (size_t i = 0; i < type.names.size(); ++i)
    fields.push_back(arrow::field(type.names[i], SparkType(type.children[i])));
  return arrow::struct_(fields);
}

Type TypeOf(const arrow::DataType& type, int depth) {
  if (depth > limits::kSqlDepth) throw Error(kLimitExceeded, "the local data nests too deeply");
  if (type.id() == arrow::Type::LIST) return Type::Array(TypeOf(*type.field(0)->type(), depth + 1));
  if (type.id() == arrow::Type::MAP) {
    const Type entry = TypeOf(*type.field(0)->type(), depth + 1);
    return Type::Map(entry.children[0], entry.children[1]);
  }
  if (type.id() == arrow::Type::STRUCT && (type.num_fields() > 0 || depth == 0)) {
    std::vector<query::Column> fields;
    for (const auto& field : type.fields())
      fields.push_back({field->name(), TypeOf(*field->type(), depth + 1)});
    return RowType(fields);
  }
  if (type.id() == arrow::Type::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return sql::ParseType(fmt::format("decimal({},{})", decimal.precision(), decimal.scale()));
  }
  if (const auto* time = dynamic_cast<const arrow::TimestampType*>(&type);
      time != nullptr && time->unit() == arrow::TimeUnit::MICRO)
    return time->timezone().empty() ? Type::kTimestampNtz : Type::kTimestamp;
  if (depth == 1 && SparkType(Type::kNull)->Equals(type)) return Type::kNull;
  for (const Type plain : {Type::kBoolean, Type::kTinyInt, Type::kSmallInt, Type::kInt, Type::kBigInt,
                           Type::kFloat, Type::kDouble, Type::kString, Type::kBinary, Type::kDate}) {
    if (SparkType(plain)->Equals(type)) return plain;
  }
  throw NotServed("local data of the Arrow type " + Excerpt(type.ToString()));
}

}  // namespace

std::string EncodeRows(const std::vector<query::Column>& columns, const arrow::RecordBatchVector& batches) {
  const auto schema = arrow::schema(SparkType(RowType(columns))->fields());
  auto rows = Unwrap(arrow::RecordBatch::MakeEmpty(schema));
  if (!batches.empty()) {
    const auto all = Unwrap(arrow::ConcatenateRecordBatches(batches));
    arrow::ArrayDataVector arrays;
    for (int i = 0; i < schema->num_fields(); ++i)
      arrays.push_back(Retyped(*all->column_data(i), schema->field(i)->type()));
    rows = arrow::RecordBatch::Make(schema, all->num_rows(), std::move(arrays));
  }
  const auto sink = Unwrap(arrow::io::BufferOutputStream::Create());
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.use_threads = false;
  Check(arrow::ipc::WriteRecordBatchStream({rows}, options, sink.get()));
  return Unwrap(sink->Finish())->ToString();
}

std::string EncodeRows(const statements::Result& result) {
  if (result.columns.empty()) return EncodeRows({}, {});
  const auto builder = Unwrap(arrow::RecordBatchBuilder::Make(
      arrow::schema(SparkType(RowType(result.columns))->fields()), arrow::default_memory_pool()));
  for (const Json& row : result.rows->Parse()) {
    for (int i = 0; const Json& value : row) {
      arrow::ArrayBuilder& column = *builder->GetField(i++);
      Check(value.is_null() ? column.AppendNull()
            : value.is_string()
                ? column.AppendScalar(arrow::StringScalar(value.get<std::string>()))
                : column.AppendScalar(*Unwrap(arrow::MakeScalar(column.type(), value.get<int64_t>()))));
    }
  }
  return EncodeRows(result.columns, {Unwrap(builder->Flush())});
}

query::ResolvedTable DecodeRows(const std::string& bytes) {
  const auto require = [](const arrow::Status& status) {
    if (!status.ok())
      throw Error(kInvalid, "the local data is not an Arrow stream: {}", Excerpt(status.message(), 200));
  };
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  const auto reader = arrow::ipc::RecordBatchStreamReader::Open(
      std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(bytes)), options);
  require(reader.status());
  const Type row = TypeOf(arrow::StructType((*reader)->schema()->fields()), 0);
  std::vector<query::Column> columns;
  for (size_t i = 0; i < row.names.size(); ++i) columns.push_back({row.names[i], row.children[i]});

  auto batches = (*reader)->ToRecordBatches();
  require(batches.status());
  for (auto& batch : *batches) {
    require(batch->ValidateFull());
    for (int i = 0; i < batch->num_columns(); ++i) {
      if (columns[i].type.kind != Type::kNull) continue;
      batch = Unwrap(batch->SetColumn(i, arrow::field("", arrow::int32()),
                                      Unwrap(arrow::MakeArrayOfNull(arrow::int32(), batch->num_rows()))));
    }
  }
  return query::ArrowTable(columns, *std::move(batches));
}

}  // namespace lakepipe::server::connect
