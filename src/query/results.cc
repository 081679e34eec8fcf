#include "query/results.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "query/types.h"

namespace lakepipe::query {
namespace {

template <typename T>
T ValueAt(const arrow::Array& array, int64_t row) {
  T value;
  std::memcpy(&value, array.data()->buffers[1]->data() + (array.offset() + row) * sizeof value, sizeof value);
  return value;
}

std::string FormatInterval(int64_t count, Type::Kind kind) {
  const std::string_view sign = count < 0 ? "-" : "";
  count = std::abs(count);
  if (kind == Type::kMonthInterval)
    return fmt::format("INTERVAL '{}{}-{}' YEAR TO MONTH", sign, count / 12, count % 12);
  const std::string time = FormatTimestamp(count % kMicrosPerDay);
  return fmt::format("INTERVAL '{}{}{}' DAY TO SECOND", sign, count / kMicrosPerDay,
                     time.substr(time.find(' ')));
}

// JSON has no number for NaN or infinity.
Json Real(double value, const std::string& text) {
  return std::isfinite(value) ? Json(*ParseDouble(text)) : Json(text);
}

Json ToJson(const arrow::Array& array, int64_t row, const Type& type, const TimeZone& zone) {
  if (array.IsNull(row)) return nullptr;
  switch (type.kind) {
    case Type::kBoolean: return static_cast<const arrow::BooleanArray&>(array).Value(row);
    case Type::kTinyInt: return ValueAt<int8_t>(array, row);
    case Type::kSmallInt: return ValueAt<int16_t>(array, row);
    case Type::kNull:
    case Type::kInt: return ValueAt<int32_t>(array, row);
    case Type::kBigInt: return ValueAt<int64_t>(array, row);
    case Type::kDecimal: return FormatDecimal(ValueAt<Int128>(array, row), type.scale);
    case Type::kFloat: return Real(ValueAt<float>(array, row), FormatFloat(ValueAt<float>(array, row)));
    case Type::kDouble: return Real(ValueAt<double>(array, row), FormatDouble(ValueAt<double>(array, row)));
    case Type::kString:
    case Type::kJson: return static_cast<const arrow::BinaryArray&>(array).GetView(row);
    case Type::kBinary: return Base64(static_cast<const arrow::BinaryArray&>(array).GetView(row));
    case Type::kDate: return FormatDate(ValueAt<int32_t>(array, row));
    case Type::kTimestamp: return FormatTimestamp(zone.ToLocal(ValueAt<int64_t>(array, row)));
    case Type::kTimestampNtz: return FormatTimestamp(ValueAt<int64_t>(array, row));
    case Type::kMonthInterval:
    case Type::kDayInterval: return FormatInterval(ValueAt<int64_t>(array, row), type.kind);
    default: break;
  }
  Json result = type.kind == Type::kArray ? Json::array() : Json::object();
  if (type.kind == Type::kStruct) {
    for (size_t i = 0; i < type.names.size(); ++i) {
      result[type.names[i]] =
          ToJson(*static_cast<const arrow::StructArray&>(array).field(static_cast<int>(i)), row,
                 type.children[i], zone);
    }
    return result;
  }
  const auto& list = static_cast<const arrow::ListArray&>(array);
  for (int64_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
    if (type.kind == Type::kArray) {
      result.push_back(ToJson(*list.values(), i, type.children[0], zone));
      continue;
    }
    const auto& map = static_cast<const arrow::MapArray&>(array);
    const Json key = ToJson(*map.keys(), i, type.children[0], zone);
    result[key.is_string() ? key.get<std::string>() : key.dump()] =
        ToJson(*map.items(), i, type.children[1], zone);
  }
  return result;
}

}  // namespace

std::shared_ptr<arrow::Schema> ResultSchema(const Plan& plan) {
  arrow::FieldVector fields;
  for (const Column& column : plan.columns)
    fields.push_back(arrow::field(column.name, ArrowType(column.type)));
  return arrow::schema(fields);
}

ResultRows::ResultRows(const Json& rows) {
  for (const Json& row : rows) Add(row);
}

void ResultRows::Add(const Json& row) {
  const std::string text = row.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (size_ == limits::kResultRows || text_.size() + text.size() > limits::kResultBytes) {
    throw Error(kLimitExceeded, "the result has more than {} rows or {} MiB", limits::kResultRows,
                limits::kResultBytes / limits::kMiB)
        .Hint("Add a LIMIT or a filter, or read the table with an Iceberg client");
  }
  // The text is copied when it grows, and into the answer.
  memory_.Add(2 * (text.size() + 1));
  text_.pop_back();
  text_.append(size_++ == 0 ? "" : ",").append(text).append("]");
}

Json ResultRows::Parse() const { return Json::parse(text_); }

std::shared_ptr<const ResultRows> FetchRows(Engine& engine, const Plan& plan, const TimeZone& zone) {
  // A row is in a batch, then in a document, and then in text.
  constexpr size_t kCopies = 3;
  const auto rows = std::make_shared<ResultRows>();
  PreparedQuery(engine, plan.sql, plan.sources, ResultSchema(plan)).Run([&](const auto& batch) {
    const size_t bytes = arrow::util::TotalBufferSize(*batch);
    const MemoryCharge in_passing(bytes + kCopies * bytes / std::max<int64_t>(batch->num_rows(), 1));
    const arrow::ArrayVector& columns = batch->columns();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      Json values = Json::array();
      for (size_t i = 0; i < columns.size(); ++i)
        values.push_back(ToJson(*columns[i], row, plan.columns[i].type, zone));
      rows->Add(values);
    }
  });
  return rows;
}

}  // namespace lakepipe::query
