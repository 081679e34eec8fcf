#include "iceberg/spec/partition.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>

#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/calendar.h"
#include "base/enum_names.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/murmur3.h"
#include "base/text.h"

namespace lakepipe::iceberg {
namespace {

using enum TypeId;

constexpr auto kTransformNames = NamesOf<Transform::Kind>({{Transform::kIdentity, "identity"},
                                                           {Transform::kYear, "year"},
                                                           {Transform::kMonth, "month"},
                                                           {Transform::kDay, "day"},
                                                           {Transform::kHour, "hour"},
                                                           {Transform::kVoid, "void"},
                                                           {Transform::kBucket, "bucket"},
                                                           {Transform::kTruncate, "truncate"}});
constexpr size_t kMaxDirectoryPartBytes = 100;

int SourceIdOf(const Json& field) {
  if (field.contains("source-id")) return field["source-id"];
  if (field.at("source-ids").size() == 1) return field["source-ids"][0];
  throw Error(kUnsupported, "a transform of several columns is not supported");
}

Datum Truncate(TypeId type, const Datum& value, int width) {
  if (type == kString) return std::string(FirstCodePoints(std::get<std::string>(value), width));
  if (type == kBinary) return std::get<std::string>(value).substr(0, width);
  const Int128 number = type == kDecimal ? std::get<Int128>(value) : std::get<int64_t>(value);
  const Int128 floor = number - (number % width + width) % width;
  if (type == kDecimal) return floor;
  // Near the type's minimum this wraps, as it does for the readers that prune by it.
  return type == kInt ? static_cast<int32_t>(floor) : static_cast<int64_t>(floor);
}

std::string Readable(const Transform& transform, const Field& result, const Datum& value) {
  if (std::holds_alternative<std::monostate>(value)) return "null";
  if (const auto* text = std::get_if<std::string>(&value))
    return result.type == kString ? *text : result.type == kUuid ? UuidText(*text) : Base64(*text);
  if (const auto* decimal = std::get_if<Int128>(&value)) return FormatDecimal(*decimal, result.scale);
  if (const auto* real = std::get_if<double>(&value)) return FormatDouble(*real);
  const int64_t number = std::get<int64_t>(value);
  if (transform.kind == Transform::kYear) return std::to_string(1970 + number);
  if (transform.kind == Transform::kMonth) {
    return fmt::format("{}-{:02}", 1970 + FloorDivide(number, 12), FloorModulo(number, 12) + 1);
  }
  if (transform.kind == Transform::kHour) {
    return fmt::format("{}-{:02}", FormatDate(FloorDivide(number, 24)), FloorModulo(number, 24));
  }
  if (result.type == kDate) return FormatDate(number);
  if (result.type == kTime) return FormatTimeOfDay(number);
  if (result.type == kTimestamp || result.type == kTimestampTz)
    return ReplaceAll(FormatTimestamp(number), " ", "T");
  if (result.type == kBoolean) return number != 0 ? "true" : "false";
  return std::to_string(number);
}

}  // namespace

Datum DatumAt(const arrow::ArrayData& array, int64_t row, TypeId type) {
  switch (type) {
    case kBoolean: return int64_t{arrow::bit_util::GetBit(array.buffers[1]->data(), array.offset + row)};
    case kInt:
    case kDate: return int64_t{array.GetValues<int32_t>(1)[row]};
    case kFloat: return double{array.GetValues<float>(1)[row]};
    case kDouble: return array.GetValues<double>(1)[row];
    case kDecimal: {
      Int128 value = 0;
      std::memcpy(&value, array.buffers[1]->data() + (array.offset + row) * sizeof value, sizeof value);
      return value;
    }
    case kUuid: return UuidBytes(std::get<std::string>(DatumAt(array, row, kString)));
    case kTime: return ParseTimeOfDay(std::get<std::string>(DatumAt(array, row, kString))).value_or(0);
    case kString:
    case kFixed:
    case kBinary: {
      const auto* offsets = array.GetValues<int32_t>(1) + row;
      return std::string(std::string_view(array.GetValues<char>(2, 0) + offsets[0], offsets[1] - offsets[0]));
    }
    default: return array.GetValues<int64_t>(1)[row];
  }
}

std::string_view Transform::name() const { return kTransformNames.Of(kind); }

std::string Transform::ToString() const {
  return has_width() ? fmt::format("{}[{}]", name(), width) : std::string(name());
}

Transform Transform::Parse(std::string_view text) {
  const size_t bracket = text.find('[');
  if (const auto kind = kTransformNames.Find(text.substr(0, bracket))) {
    if (const Transform plain{*kind}; !plain.has_width()) return plain;
    const int64_t width = ParseInteger(text.substr(bracket + 1, text.size() - bracket - 2)).value_or(0);
    if (width > 0 && width <= INT32_MAX) return {*kind, static_cast<int>(width)};
  }
  throw Error(kUnsupported, "the partition transform {} is not supported", Excerpt(text));
}

bool Transform::AppliesTo(TypeId type) const {
  const bool timestamp = type == kTimestamp || type == kTimestampTz;
  const bool truncatable =
      type == kInt || type == kLong || type == kDecimal || type == kString || type == kBinary;
  switch (kind) {
    case kIdentity:
    case kVoid: return !IsNested(type);
    case kHour: return timestamp;
    case kBucket:
      return truncatable || timestamp || type == kDate || type == kUuid || type == kTime || type == kFixed;
    case kTruncate: return truncatable;
    default: return timestamp || type == kDate;
  }
}

TypeId Transform::ResultType(TypeId source) const {
  if (kind == kIdentity || kind == kTruncate || kind == kVoid) return source;
  return kind == kDay ? kDate : kInt;
}

Datum Transform::Apply(TypeId source, Datum value) const {
  if (kind == kVoid || std::holds_alternative<std::monostate>(value)) return {};
  if (kind == kIdentity) return value;
  if (kind == kTruncate) return Truncate(source, value, width);
  if (kind == kBucket) {
    const TypeId hashed_as = source == kInt || source == kDate ? kLong : source;
    return int64_t{(Murmur3(EncodeDatum(hashed_as, value)) & INT32_MAX) % width};
  }
  const int64_t time = std::get<int64_t>(value);
  if (kind == kHour) return int64_t{static_cast<int32_t>(FloorDivide(time, kMicrosPerHour))};
  const int64_t days = source == kDate ? time : FloorDivide(time, kMicrosPerDay);
  if (kind == kDay) return days;
  const CivilDate date = DateFromDays(days);
  return kind == kYear ? date.year - 1970 : (date.year - 1970) * 12 + date.month - 1;
}

Json PartitionFieldsToJson(const PartitionSpec& spec) {
  Json list = Json::array();
  for (const PartitionField& field : spec.fields) {
    list.push_back({{"source-id", field.source_id},
                    {"field-id", field.field_id},
                    {"name", field.name},
                    {"transform", field.transform.ToString()}});
  }
  return list;
}

PartitionSpec PartitionSpecFromJson(const Json& json) {
  PartitionSpec spec{.id = json.at("spec-id")};
  for (const Json& field : json.at("fields")) {
    spec.fields.push_back({SourceIdOf(field), field.at("field-id"), field.at("name"),
                           Transform::Parse(field.at("transform").get<std::string>())});
  }
  return spec;
}

Json PartitionSpecToJson(const PartitionSpec& spec) {
  return {{"spec-id", spec.id}, {"fields", PartitionFieldsToJson(spec)}};
}

Json SortOrderToJson(const SortOrder& order) {
  Json fields = Json::array();
  for (const SortField& field : order.fields) {
    fields.push_back({{"source-id", field.source_id},
                      {"transform", field.transform.ToString()},
                      {"direction", field.descending ? "desc" : "asc"},
                      {"null-order", field.nulls_first ? "nulls-first" : "nulls-last"}});
  }
  return {{"order-id", order.id}, {"fields", fields}};
}

SortOrder SortOrderFromJson(const Json& json) {
  SortOrder order{.id = json.at("order-id")};
  for (const Json& field : json.at("fields")) {
    order.fields.push_back({SourceIdOf(field), Transform::Parse(field.at("transform").get<std::string>()),
                            field.at("direction") == "desc", field.at("null-order") == "nulls-first"});
  }
  return order;
}

Partitioner::Partitioner(const Schema& schema, const PartitionSpec& spec) {
  for (const PartitionField& field : spec.fields) {
    std::vector<int> path;
    const Field* source = FindField(schema.fields, field.source_id, path);
    if (source == nullptr) throw Error(kCorrupt, "the partition field {} has no source column", field.name);
    sources_.push_back({path, source->type, field.transform});
    results_.push_back({.id = field.field_id,
                        .name = field.name,
                        .type = field.transform.ResultType(source->type),
                        .precision = source->precision,
                        .scale = source->scale});
  }
}

void Partitioner::Compute(const arrow::RecordBatch& batch, int64_t row, PartitionValues& values) const {
  values.resize(sources_.size());
  for (size_t i = 0; i < sources_.size(); ++i) {
    const Source& source = sources_[i];
    const arrow::ArrayData* array = batch.column_data()[source.path[0]].get();
    int64_t index = row;
    for (size_t depth = 1; depth < source.path.size() && array->IsValid(index); ++depth) {
      index += array->offset;
      array = array->child_data[source.path[depth]].get();
    }
    values[i] = array->IsValid(index)
                    ? source.transform.Apply(source.type, DatumAt(*array, index, source.type))
                    : Datum();
  }
}

void Partitioner::AppendKey(const PartitionValues& values, std::string& key) const {
  for (size_t i = 0; i < values.size(); ++i) {
    const bool null = std::holds_alternative<std::monostate>(values[i]);
    const std::string bytes = null ? "" : EncodeDatum(results_[i].type, values[i]);
    key += EncodeDatum(kInt, null ? -1 : std::ssize(bytes));
    key += bytes;
  }
}

std::string Partitioner::Describe(const PartitionValues& values) const {
  Strings parts;
  for (size_t i = 0; i < values.size(); ++i)
    parts.push_back(results_[i].name + "=" + Readable(sources_[i].transform, results_[i], values[i]));
  return Join(parts, "/");
}

std::string Partitioner::Directory(const PartitionValues& values) const {
  std::string path;
  for (size_t i = 0; i < values.size(); ++i) {
    path += fmt::format("{:.{}}={:.{}}/", FormEncode(results_[i].name), kMaxDirectoryPartBytes,
                        FormEncode(Readable(sources_[i].transform, results_[i], values[i])),
                        kMaxDirectoryPartBytes);
  }
  return path;
}

}  // namespace lakepipe::iceberg
