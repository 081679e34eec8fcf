#include "iceberg/manifest.h"

#include <arrow/type.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/avro.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"

namespace lakepipe::iceberg {
namespace {

using enum TypeId;

constexpr int kStatusAdded = 1;
constexpr int kStatusDeleted = 2;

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

Json AvroType(const Field& field) {
  switch (field.type) {
    case kBoolean: return "boolean";
    case kInt: return "int";
    case kLong: return "long";
    case kFloat: return "float";
    case kDouble: return "double";
    case kString: return "string";
    case kBinary: return "bytes";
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

Json AvroValue(const Field& field, const Datum& value) {
  if (const auto* integer = std::get_if<int64_t>(&value))
    return field.type == kBoolean ? Json(*integer != 0) : Json(*integer);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* decimal = std::get_if<Int128>(&value)) return EncodeDecimal(*decimal, DecimalBytes(field));
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  return nullptr;
}

Json ManifestSchema(const std::vector<Field>& partition) {
  std::vector<Json> partition_fields;
  partition_fields.reserve(partition.size());
  for (const Field& field : partition)
    partition_fields.push_back(Optional(field.id, AvroName(field.name), AvroType(field)));
  const Json data_file = Record("r2", {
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
                                          Optional(132, "split_offsets", List(133, "long")),
                                      });
  return Record("manifest_entry",
                {Required(0, "status", "int"), Optional(1, "snapshot_id", "long"),
                 Optional(3, "sequence_number", "long"), Optional(4, "file_sequence_number", "long"),
                 Required(2, "data_file", data_file)});
}

const Json& ManifestListSchema() {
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
  return kSchema;
}

Json ManifestEntry(const DataFile& file, const std::vector<Field>& partition) {
  Json json = {{"content", 0},
               {"file_path", file.path},
               {"file_format", "PARQUET"},
               {"partition", Json::object()},
               {"record_count", file.records},
               {"file_size_in_bytes", file.bytes}};
  for (size_t i = 0; i < partition.size(); ++i) {
    json["partition"][AvroName(partition[i].name)] = AvroValue(partition[i], file.partition[i]);
  }
  if (!file.split_offsets.empty()) json["split_offsets"] = file.split_offsets;
  for (const auto& [id, column] : file.columns) {
    const auto add = [&](const char* name, const auto& value) {
      if (value) json[name].push_back({{"key", id}, {"value", *value}});
    };
    add("column_sizes", std::optional(column.bytes));
    add("value_counts", column.values);
    add("null_value_counts", column.nulls);
    add("nan_value_counts", column.nans);
    add("lower_bounds", column.lower_bound);
    add("upper_bounds", column.upper_bound);
  }
  return {{"status", kStatusAdded}, {"data_file", std::move(json)}};
}

// Unlike operator<, this puts -0.0 below 0.0.
bool Precedes(const Datum& a, const Datum& b) {
  const auto* real = std::get_if<double>(&a);
  return real != nullptr ? std::strong_order(*real, std::get<double>(b)) < 0 : a < b;
}

Json PartitionSummary(const std::vector<DataFile>& files, const Field& field, size_t index) {
  Json summary = {{"contains_null", false}, {"contains_nan", false}};
  const Datum* lower = nullptr;
  const Datum* upper = nullptr;
  for (const DataFile& file : files) {
    const Datum& value = file.partition[index];
    if (std::holds_alternative<std::monostate>(value)) {
      summary["contains_null"] = true;
    } else if (std::holds_alternative<double>(value) && std::isnan(std::get<double>(value))) {
      summary["contains_nan"] = true;
    } else {
      if (lower == nullptr || Precedes(value, *lower)) lower = &value;
      if (upper == nullptr || Precedes(*upper, value)) upper = &value;
    }
  }
  if (lower != nullptr) {
    summary["lower_bound"] = EncodeDatum(field.type, *lower);
    summary["upper_bound"] = EncodeDatum(field.type, *upper);
  }
  return summary;
}

std::vector<Json> ReadManifestList(FileIo& io, const Snapshot& snapshot) {
  std::vector<Json> manifests = avro::ReadContainer(io.Read(snapshot.manifest_list));
  // Older Java releases named three fields differently.
  for (Json& manifest : manifests) {
    for (const std::string status : {"added", "existing", "deleted"}) {
      if (const auto old = manifest.find(status + "_data_files_count"); old != manifest.end()) {
        manifest[status + "_files_count"] = *old;
      }
    }
  }
  return manifests;
}

}  // namespace

Json WriteManifest(const Table& table, const std::vector<DataFile>& files) {
  const TableMetadata& metadata = *table.metadata;
  const std::vector<Field> partition = Partitioner(metadata.schema(), metadata.spec()).fields();
  const std::string bytes =
      avro::WriteContainer(ManifestSchema(partition),
                           {{"schema", SchemaToJson(metadata.schema()).dump()},
                            {"schema-id", std::to_string(metadata.schema().id)},
                            {"partition-spec", PartitionFieldsToJson(metadata.spec()).dump()},
                            {"partition-spec-id", std::to_string(metadata.spec().id)},
                            {"format-version", "2"},
                            {"content", "data"}},
                           files.size(), [&](size_t i) { return ManifestEntry(files[i], partition); });
  const std::string path = fmt::format("{}/{}-m0.avro", metadata.metadata_location(), NewUuid());
  table.io->Write(path, bytes);

  int64_t rows = 0;
  for (const DataFile& file : files) rows += file.records;
  Json summaries = Json::array();
  for (size_t i = 0; i < partition.size(); ++i) summaries.push_back(PartitionSummary(files, partition[i], i));
  return {{"manifest_path", path},
          {"manifest_length", bytes.size()},
          {"partition_spec_id", metadata.spec().id},
          {"content", 0},
          {"added_files_count", files.size()},
          {"existing_files_count", 0},
          {"deleted_files_count", 0},
          {"added_rows_count", rows},
          {"existing_rows_count", 0},
          {"deleted_rows_count", 0},
          {"partitions", summaries}};
}

void WriteManifestList(FileIo& io, const Snapshot& snapshot, const std::optional<Snapshot>& parent,
                       Json added) {
  std::vector<Json> manifests = parent ? ReadManifestList(io, *parent) : std::vector<Json>();
  if (!added.is_null()) {
    added["sequence_number"] = added["min_sequence_number"] = snapshot.sequence_number;
    added["added_snapshot_id"] = snapshot.id;
    manifests.insert(manifests.begin(), std::move(added));
  }
  io.Write(snapshot.manifest_list,
           avro::WriteContainer(ManifestListSchema(),
                                {{"snapshot-id", std::to_string(snapshot.id)},
                                 {"parent-snapshot-id", parent ? std::to_string(parent->id) : "null"},
                                 {"sequence-number", std::to_string(snapshot.sequence_number)},
                                 {"format-version", "2"}},
                                manifests.size(), [&](size_t i) { return std::move(manifests[i]); }));
}

std::vector<DataFile> ListDataFiles(const Table& table) {
  std::vector<DataFile> files;
  const auto snapshot = table.metadata->CurrentSnapshot();
  if (!snapshot) return files;
  const std::vector<Json> manifests = ReadManifestList(*table.io, *snapshot);
  for (const Json& manifest : manifests | std::views::reverse) {
    for (const Json& entry : avro::ReadContainer(table.io->Read(manifest.at("manifest_path")))) {
      if (entry.at("status") == kStatusDeleted) continue;
      const Json& file = entry.at("data_file");
      if (file.value("content", 0) != 0 ||
          !EqualsIgnoreCase(file.at("file_format").get<std::string>(), "parquet")) {
        throw Error(kUnsupported,
                    "table {} has delete files or files that are not Parquet, which SELECT cannot read",
                    table.name.ToString())
            .Hint("Compact the table with the engine that wrote them");
      }
      files.push_back({file.at("file_path"), file.at("record_count"), file.at("file_size_in_bytes")});
    }
  }
  return files;
}

}  // namespace lakepipe::iceberg
