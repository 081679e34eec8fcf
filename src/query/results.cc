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

Json ScalarAt(const arrow::Array& array, int64_t row, const Type& type, const TimeZone& zone) {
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
    default: std::unreachable();
  }
}

std::string TextOf(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

// Writes JSON with no document in between, which for a large array would take ten times the memory.
class JsonText {
 public:
  explicit JsonText(const TimeZone& zone) : zone_(zone) {}

  const std::string& text() const { return text_; }
  void Clear() { text_.clear(); }

  void Append(std::string_view piece) {
    if (const size_t needed = text_.size() + piece.size(); needed > text_.capacity()) {
      const size_t capacity = std::max(needed, 2 * text_.capacity());
      memory_.Add(capacity - text_.capacity());
      text_.reserve(capacity);
    }
    text_ += piece;
  }

  void AppendValue(const arrow::Array& array, int64_t row, const Type& type) {
    if (array.IsNull(row) || !type.is_nested()) return Append(TextOf(ScalarAt(array, row, type, zone_)));
    Append(type.kind == Type::kArray ? "[" : "{");
    type.kind == Type::kStruct ? AppendFields(static_cast<const arrow::StructArray&>(array), row, type)
                               : AppendElements(static_cast<const arrow::ListArray&>(array), row, type);
    Append(type.kind == Type::kArray ? "]" : "}");
  }

 private:
  void AppendFields(const arrow::StructArray& array, int64_t row, const Type& type) {
    for (int i = 0; i < array.num_fields(); ++i) {
      Append((i > 0 ? "," : "") + TextOf(type.names[i]) + ":");
      AppendValue(*array.field(i), row, type.children[i]);
    }
  }

  void AppendElements(const arrow::ListArray& list, int64_t row, const Type& type) {
    for (int64_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
      if (i > list.value_offset(row)) Append(",");
      if (type.kind == Type::kArray) {
        AppendValue(*list.values(), i, type.children[0]);
        continue;
      }
      const auto& map = static_cast<const arrow::MapArray&>(list);
      JsonText key(zone_);
      key.AppendValue(*map.keys(), i, type.children[0]);
      Append((key.text().starts_with('"') ? key.text() : TextOf(key.text())) + ":");
      AppendValue(*map.items(), i, type.children[1]);
    }
  }

  const TimeZone& zone_;
  std::string text_;
  MemoryCharge memory_;
};

}  // namespace

std::shared_ptr<arrow::Schema> ResultSchema(const Plan& plan) {
  arrow::FieldVector fields;
  for (const Column& column : plan.columns)
    fields.push_back(arrow::field(column.name, ArrowType(column.type)));
  return arrow::schema(fields);
}

ResultRows::ResultRows(const Json& rows) {
  for (const Json& row : rows) Add(TextOf(row));
}

void ResultRows::Add(std::string_view text) {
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
  // A long string is copied, and then escaped.
  constexpr size_t kCopies = 2;
  const auto rows = std::make_shared<ResultRows>();
  PreparedQuery(engine, plan.sql, plan.sources, ResultSchema(plan)).Run([&](const auto& batch) {
    const size_t bytes = arrow::util::TotalBufferSize(*batch);
    const MemoryCharge in_passing(bytes + kCopies * bytes / std::max<int64_t>(batch->num_rows(), 1));
    const arrow::ArrayVector& columns = batch->columns();
    JsonText values(zone);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      values.Clear();
      for (size_t i = 0; i < columns.size(); ++i) {
        values.Append(i == 0 ? "[" : ",");
        values.AppendValue(*columns[i], row, plan.columns[i].type);
      }
      values.Append("]");
      rows->Add(values.text());
    }
  });
  return rows;
}

}  // namespace lakepipe::query
