#include "iceberg/spec/manifest_schema.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include "base/text.h"

namespace lakepipe::iceberg {
namespace {

using enum TypeId;

Json Required(int id, const std::string& name, const Json& type) {
  return {{"name", name}, {"type", type}, {"field-id", id}};
}

Json Optional(int id, const std::string& name, const Json& type) {
  Json field = Required(id, name, Json::array({"null", type}));
  field["default"] = nullptr;
  return field;
}

Json Record(const std::string& name, const std::vector<Json>& fields) {
  return {{"type", "record"}, {"name", name}, {"fields", fields}};
}

Json List(int element_id, const Json& items) {
  return {{"type", "array"}, {"items", items}, {"element-id", element_id}};
}

Json ByFieldId(int key_id, const char* value_type) {
  const Json pair = Record(fmt::format("k{}_v{}", key_id, key_id + 1),
                           {Required(key_id, "key", "int"), Required(key_id + 1, "value", value_type)});
  return {{"type", "array"}, {"logicalType", "map"}, {"items", pair}};
}

Json AvroType(const Field& field) {
  switch (field.type) {
    case kBoolean: return "boolean";
    case kInt: return "int";
    case kLong: return "long";
    case kFloat: return "float";
    case kDouble: return "double";
    case kString: return "string";
    case kBinary: return "bytes";
    case kUuid:
      return {{"type", "fixed"},
              {"name", fmt::format("uuid_{}", field.id)},
              {"size", 16},
              {"logicalType", "uuid"}};
    case kFixed:
      return {{"type", "fixed"}, {"name", fmt::format("fixed_{}", field.id)}, {"size", field.precision}};
    case kTime: return {{"type", "long"}, {"logicalType", "time-micros"}};
    case kDate: return {{"type", "int"}, {"logicalType", "date"}};
    case kDecimal:
      return {{"type", "fixed"},
              {"name", fmt::format("decimal_{}", field.id)},
              {"size", DecimalBytes(field)},
              {"logicalType", "decimal"},
              {"precision", field.precision},
              {"scale", field.scale}};
    default:
      return {{"type", "long"},
              {"logicalType", "timestamp-micros"},
              {"adjust-to-utc", field.type == kTimestampTz}};
  }
}

}  // namespace

std::string AvroName(std::string_view name) {
  std::string legal = IsDigit(name.front()) ? "_" : "";
  for (; !name.empty(); name.remove_prefix(FirstCodePoints(name, 1).size())) {
    const bool allowed = IsLetter(name[0]) || IsDigit(name[0]) || name[0] == '_';
    legal += allowed ? std::string(1, name[0])
                     : fmt::format("_x{:X}", static_cast<uint32_t>(FirstCodePoint(name)));
  }
  return legal;
}

size_t DecimalBytes(const Field& field) { return arrow::DecimalType::DecimalSize(field.precision); }

Json ManifestSchema(const std::vector<Field>& partition, int format_version) {
  std::vector<Json> partition_fields;
  partition_fields.reserve(partition.size());
  for (const Field& field : partition)
    partition_fields.push_back(Optional(field.id, AvroName(field.name), AvroType(field)));
  Json data_file = Record("r2", {
                                    Required(134, "content", "int"),
                                    Required(100, "file_path", "string"),
                                    Required(101, "file_format", "string"),
                                    Required(102, "partition", Record("r102", partition_fields)),
                                    Required(103, "record_count", "long"),
                                    Required(104, "file_size_in_bytes", "long"),
                                    Optional(108, "column_sizes", ByFieldId(117, "long")),
                                    Optional(109, "value_counts", ByFieldId(119, "long")),
                                    Optional(110, "null_value_counts", ByFieldId(121, "long")),
                                    Optional(137, "nan_value_counts", ByFieldId(138, "long")),
                                    Optional(125, "lower_bounds", ByFieldId(126, "bytes")),
                                    Optional(128, "upper_bounds", ByFieldId(129, "bytes")),
                                    Optional(131, "key_metadata", "bytes"),
                                    Optional(132, "split_offsets", List(133, "long")),
                                    Optional(135, "equality_ids", List(136, "int")),
                                    Optional(140, "sort_order_id", "int"),
                                    Optional(143, "referenced_data_file", "string"),
                                });
  if (format_version >= 3) {
    data_file["fields"].insert(data_file["fields"].end(), {Optional(142, "first_row_id", "long"),
                                                           Optional(144, "content_offset", "long"),
                                                           Optional(145, "content_size_in_bytes", "long")});
  }
  return Record("manifest_entry",
                {Required(0, "status", "int"), Optional(1, "snapshot_id", "long"),
                 Optional(3, "sequence_number", "long"), Optional(4, "file_sequence_number", "long"),
                 Required(2, "data_file", data_file)});
}

Json ManifestListSchema(int format_version) {
  static const Json kSummary =
      Record("r508", {Required(509, "contains_null", "boolean"), Optional(518, "contains_nan", "boolean"),
                      Optional(510, "lower_bound", "bytes"), Optional(511, "upper_bound", "bytes")});
  static const Json kSchema = Record("manifest_file", {
                                                          Required(500, "manifest_path", "string"),
                                                          Required(501, "manifest_length", "long"),
                                                          Required(502, "partition_spec_id", "int"),
                                                          Required(517, "content", "int"),
                                                          Required(515, "sequence_number", "long"),
                                                          Required(516, "min_sequence_number", "long"),
                                                          Required(503, "added_snapshot_id", "long"),
                                                          Required(504, "added_files_count", "int"),
                                                          Required(505, "existing_files_count", "int"),
                                                          Required(506, "deleted_files_count", "int"),
                                                          Required(512, "added_rows_count", "long"),
                                                          Required(513, "existing_rows_count", "long"),
                                                          Required(514, "deleted_rows_count", "long"),
                                                          Optional(507, "partitions", List(508, kSummary)),
                                                          Optional(519, "key_metadata", "bytes"),
                                                      });
  Json schema = kSchema;
  if (format_version >= 3) schema["fields"].push_back(Optional(520, "first_row_id", "long"));
  return schema;
}

}  // namespace lakepipe::iceberg
