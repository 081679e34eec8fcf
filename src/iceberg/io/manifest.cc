#include "iceberg/io/manifest.h"

#include <arrow/type.h>

#include <array>
#include <nlohmann/json.hpp>
#include <ranges>

#include "avro/container.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "iceberg/io/avro_file.h"
#include "iceberg/io/lease.h"
#include "iceberg/io/unknown_fields.h"
#include "iceberg/spec/manifest_schema.h"

namespace lakepipe::iceberg {
namespace {

using enum TypeId;

template <typename T>
void Write(Json& json, const char* key, const std::optional<T>& value) {
  if (value) json[key] = *value;
}

template <typename T>
void Read(const Json& json, const char* key, std::optional<T>& value) {
  if (const auto found = json.find(key); found != json.end()) value = found->get<T>();
}

Datum DatumOf(const Field& field, const Json& value) {
  if (value.is_null()) return {};
  if (field.type == kDecimal) return DecodeDecimal(value.get_ref<const std::string&>());
  if (field.type == kFloat || field.type == kDouble) return value.get<double>();
  if (field.type == kUuid && value.get_ref<const std::string&>().size() != 16)
    return UuidBytes(value.get_ref<const std::string&>());
  if (field.type == kString || field.type == kBinary || field.type == kUuid || field.type == kFixed)
    return value.get<std::string>();
  return value.is_boolean() ? int64_t{value.get<bool>()} : value.get<int64_t>();
}

Json AvroValue(const Field& field, const Datum& value) {
  if (const auto* integer = std::get_if<int64_t>(&value))
    return field.type == kBoolean ? Json(*integer != 0) : Json(*integer);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* decimal = std::get_if<Int128>(&value)) return EncodeDecimal(*decimal, DecimalBytes(field));
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  return nullptr;
}

Json ManifestEntry(const DataFile& file, const std::vector<Field>& partition) {
  Json json = {{"content", static_cast<int>(file.content)},
               {"file_path", file.path},
               {"file_format", file.format},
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
    add("column_sizes", column.bytes);
    add("value_counts", column.values);
    add("null_value_counts", column.nulls);
    add("nan_value_counts", column.nans);
    add("lower_bounds", column.lower_bound);
    add("upper_bounds", column.upper_bound);
  }
  if (!file.equality_ids.empty()) json["equality_ids"] = file.equality_ids;
  Write(json, "sort_order_id", file.sort_order_id);
  Write(json, "key_metadata", file.key_metadata);
  Write(json, "referenced_data_file", file.referenced_data_file);
  Write(json, "first_row_id", file.first_row_id);
  Write(json, "content_offset", file.content_offset);
  Write(json, "content_size_in_bytes", file.content_bytes);
  AddUnknownValues(file.unknown_in_file, json);
  Json entry = {{"status", static_cast<int>(file.status)}, {"data_file", std::move(json)}};
  Write(entry, "snapshot_id", file.snapshot_id);
  Write(entry, "sequence_number", file.sequence_number);
  Write(entry, "file_sequence_number", file.file_sequence_number);
  AddUnknownValues(file.unknown_in_entry, entry);
  return entry;
}

// Unlike operator<, this puts -0.0 below 0.0.
bool Precedes(const Datum& a, const Datum& b) {
  const auto* real = std::get_if<double>(&a);
  return real != nullptr ? std::strong_order(*real, std::get<double>(b)) < 0 : a < b;
}

Json PartitionSummary(std::span<const DataFile> files, const Field& field, size_t index) {
  Json summary = {{"contains_null", false}, {"contains_nan", false}};
  const Datum* lower = nullptr;
  const Datum* upper = nullptr;
  for (const DataFile& file : files) {
    const Datum& value = file.partition[index];
    if (std::holds_alternative<std::monostate>(value)) {
      summary["contains_null"] = true;
    } else if (IsNan(value)) {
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

DataFile FileOf(const Json& entry, const Manifest& manifest, const std::vector<Field>& partition) {
  const Json& json = entry.at("data_file");
  DataFile file{.path = json.at("file_path"),
                .records = json.at("record_count"),
                .bytes = json.at("file_size_in_bytes"),
                .split_offsets = json.value("split_offsets", std::vector<int64_t>()),
                .content = static_cast<DataFile::Content>(std::clamp(json.value("content", 0), 0, 2)),
                .status = static_cast<DataFile::Status>(std::clamp(entry.at("status").get<int>(), 0, 2)),
                .format = Upper(json.at("file_format").get<std::string>()),
                .spec_id = manifest.spec_id,
                .snapshot_id = entry.value("snapshot_id", manifest.snapshot_id),
                .sequence_number = entry.value("sequence_number", manifest.sequence_number),
                .equality_ids = json.value("equality_ids", std::vector<int>())};
  if (file.status == DataFile::kAdded) file.file_sequence_number = manifest.sequence_number;
  Read(entry, "file_sequence_number", file.file_sequence_number);
  Read(json, "sort_order_id", file.sort_order_id);
  Read(json, "key_metadata", file.key_metadata);
  Read(json, "referenced_data_file", file.referenced_data_file);
  Read(json, "first_row_id", file.first_row_id);
  Read(json, "content_offset", file.content_offset);
  Read(json, "content_size_in_bytes", file.content_bytes);
  for (const Field& field : partition)
    file.partition.push_back(DatumOf(field, json.at("partition").value(std::to_string(field.id), Json())));
  const auto read_metric = [&]<typename T>(const char* name, std::optional<T> ColumnMetrics::* metric) {
    if (!json.contains(name)) return;
    for (const Json& pair : json[name]) file.columns[pair.at("key")].*metric = pair.at("value").get<T>();
  };
  read_metric("column_sizes", &ColumnMetrics::bytes);
  read_metric("value_counts", &ColumnMetrics::values);
  read_metric("null_value_counts", &ColumnMetrics::nulls);
  read_metric("nan_value_counts", &ColumnMetrics::nans);
  read_metric("lower_bounds", &ColumnMetrics::lower_bound);
  read_metric("upper_bounds", &ColumnMetrics::upper_bound);
  return file;
}

Manifest ManifestOf(Json entry) {
  // Older Java releases named three fields differently, and lists from format version 1 lack some.
  for (const std::string status : {"added", "existing", "deleted"}) {
    if (const auto old = entry.find(status + "_data_files_count"); old != entry.end())
      entry[status + "_files_count"] = *old;
  }
  for (const char* key : {"content", "sequence_number", "min_sequence_number"}) entry.emplace(key, 0);
  Manifest manifest{
      entry.at("manifest_path"),
      entry.at("manifest_length"),
      entry.at("partition_spec_id"),
      entry["content"] != 0,
      entry.value("added_snapshot_id", int64_t{0}),
      entry["sequence_number"],
      int64_t{entry.at("added_files_count").get<int>()} + entry.at("existing_files_count").get<int>()};
  Read(entry, "first_row_id", manifest.first_row_id);
  manifest.entry = std::make_shared<const Json>(std::move(entry));
  return manifest;
}

constexpr int kNewestFormat = 3;

// Of an entry's schema.
Json& DataFileSchema(Json& entry_schema) {
  for (Json& field : entry_schema.at("fields")) {
    if (field.at("name") == "data_file") return field.at("type");
  }
  throw Error(kCorrupt, "a manifest has no field data_file");
}

const Strings& SkippedFor(Detail detail) {
  static const std::map<Detail, Strings> kSkipped = {
      {Detail::kWithoutMetrics, SplitList("column_sizes,value_counts,null_value_counts,nan_value_counts,"
                                          "lower_bounds,upper_bounds,split_offsets")},
      {Detail::kForPruning, SplitList("column_sizes,value_counts,split_offsets")},
      {Detail::kAll, {}}};
  return kSkipped.at(detail);
}

[[noreturn]] void ThrowMalformed(const std::string& path, const Json::exception& error) {
  throw Error(kCorrupt, "{} does not follow Iceberg's format: {}", path, Excerpt(error.what(), 200));
}

}  // namespace

Manifest WriteManifest(const Table& table, int spec_id, std::span<const DataFile> files) {
  const TableMetadata& metadata = *table.metadata;
  const std::vector<Field> partition = metadata.PartitionerOf(spec_id).fields();
  const bool deletes = files[0].content != DataFile::kData;
  Json schema = ManifestSchema(partition, metadata.format_version());
  for (const DataFile& file : files) {
    AddUnknownSchemas(file.unknown_in_entry, schema);
    if (file.unknown_in_file.schemas) AddUnknownSchemas(file.unknown_in_file, DataFileSchema(schema));
  }
  const std::string bytes =
      avro::WriteContainer(schema,
                           {{"schema", SchemaToJson(metadata.schema()).dump()},
                            {"schema-id", std::to_string(metadata.schema().id)},
                            {"partition-spec", PartitionFieldsToJson(metadata.SpecWithId(spec_id)).dump()},
                            {"partition-spec-id", std::to_string(spec_id)},
                            {"format-version", std::to_string(metadata.format_version())},
                            {"content", deletes ? "deletes" : "data"}},
                           files.size(), [&](size_t i) { return ManifestEntry(files[i], partition); });
  const std::string path = fmt::format("{}/{}-m0.avro", metadata.metadata_location(), metadata.NewFileName());
  Lease lease = LeaseFile(path);
  table.io->Write(path, bytes);

  Json entry = {{"manifest_path", path},
                {"manifest_length", bytes.size()},
                {"partition_spec_id", spec_id},
                {"content", deletes ? 1 : 0},
                {"partitions", Json::array()}};
  std::array<std::pair<int64_t, int64_t>, 3> counts{};
  auto least_sequence_number = SequenceNumber::kLast;
  for (const DataFile& file : files) {
    ++counts[file.status].first;
    counts[file.status].second += file.records;
    if (file.status != DataFile::kDeleted)
      least_sequence_number =
          std::min(least_sequence_number, file.sequence_number.value_or(SequenceNumber::kLast));
  }
  for (size_t status = 0; const std::string name : {"existing", "added", "deleted"}) {
    entry[name + "_files_count"] = counts[status].first;
    entry[name + "_rows_count"] = counts[status++].second;
  }
  entry["min_sequence_number"] = least_sequence_number;
  for (size_t i = 0; i < partition.size(); ++i)
    entry["partitions"].push_back(PartitionSummary(files, partition[i], i));
  Manifest manifest = ManifestOf(std::move(entry));
  manifest.lease = std::move(lease);
  return manifest;
}

std::vector<DataFile> ReadManifest(const Table& table, const Manifest& manifest, Detail detail) try {
  const std::vector<Field> partition = table.metadata->PartitionerOf(manifest.spec_id).fields();
  const std::string bytes = table.io->Read(manifest.path);
  std::shared_ptr<const Json> unknown_in_entry;
  std::shared_ptr<const Json> unknown_in_file;
  if (detail == Detail::kAll) {
    Json ours = ManifestSchema({}, kNewestFormat);
    Json found = SchemaInHeader(avro::ReadHeader(bytes));
    unknown_in_entry = UnknownSchemas(found, ours);
    unknown_in_file = UnknownSchemas(DataFileSchema(found), DataFileSchema(ours));
  }
  std::vector<DataFile> files;
  const auto path = std::make_shared<const std::string>(manifest.path);
  std::optional<int64_t> next_row_id = manifest.first_row_id;
  const auto take = [&](const Json& entry) {
    DataFile& file = files.emplace_back(FileOf(entry, manifest, partition));
    file.manifest = path;
    file.unknown_in_entry = TakeUnknown(unknown_in_entry, entry);
    file.unknown_in_file = TakeUnknown(unknown_in_file, entry["data_file"]);
    if (next_row_id && !file.first_row_id && file.status != DataFile::kDeleted)
      file.first_row_id = std::exchange(*next_row_id, *next_row_id + file.records);
  };
  avro::ReadContainer(bytes, take, SkippedFor(detail));
  return files;
} catch (const Json::exception& error) {
  ThrowMalformed(manifest.path, error);
}

void WriteManifestList(FileIo& io, Snapshot& snapshot, const std::vector<Manifest>& added,
                       const std::vector<Manifest>& kept, Properties notes) {
  const int format_version = snapshot.first_row_id ? 3 : 2;
  Json schema = ManifestListSchema(format_version);
  for (const Manifest& manifest : kept) AddUnknownSchemas(manifest.unknown, schema);
  const auto entry = [&](size_t i) {
    const Manifest& manifest = i < added.size() ? added[i] : kept[i - added.size()];
    Json json = *manifest.entry;
    if (i < added.size()) {
      json["sequence_number"] = snapshot.sequence_number;
      json["min_sequence_number"] =
          std::min(json["min_sequence_number"].get<SequenceNumber>(), snapshot.sequence_number);
      json["added_snapshot_id"] = snapshot.id;
    }
    if (snapshot.first_row_id && !manifest.has_deletes && !manifest.first_row_id) {
      json["first_row_id"] = *snapshot.first_row_id + snapshot.added_rows;
      snapshot.added_rows +=
          json.at("added_rows_count").get<int64_t>() + json.at("existing_rows_count").get<int64_t>();
    }
    return json;
  };
  if (snapshot.first_row_id) notes["first-row-id"] = std::to_string(*snapshot.first_row_id);
  notes.insert({{"snapshot-id", std::to_string(snapshot.id)},
                {"parent-snapshot-id", snapshot.parent_id ? std::to_string(*snapshot.parent_id) : "null"},
                {"sequence-number", std::to_string(std::to_underlying(snapshot.sequence_number))},
                {"format-version", std::to_string(format_version)}});
  io.Write(snapshot.manifest_list,
           avro::WriteContainer(schema, std::move(notes), added.size() + kept.size(), entry));
}

Properties ReadNotes(FileIo& io, const Snapshot& snapshot) {
  Properties notes = avro::ReadHeader(io.Read(snapshot.manifest_list));
  std::erase_if(notes, [](const auto& note) { return !note.first.starts_with("lakepipe."); });
  return notes;
}

std::vector<Manifest> ReadManifestList(FileIo& io, const Snapshot& snapshot) try {
  if (snapshot.manifest_list.empty())
    throw Error(kUnsupported, "snapshot {} has no manifest list, as in Iceberg format version 1",
                snapshot.id);
  static const Json kOurs = ManifestListSchema(kNewestFormat);
  const std::string bytes = io.Read(snapshot.manifest_list);
  const auto unknown = UnknownSchemas(SchemaInHeader(avro::ReadHeader(bytes)), kOurs);
  std::vector<Manifest> manifests;
  avro::ReadContainer(bytes, [&](Json entry) {
    manifests.emplace_back(ManifestOf(std::move(entry))).unknown.schemas = unknown;
  });
  return manifests;
} catch (const Json::exception& error) {
  ThrowMalformed(snapshot.manifest_list, error);
}

std::vector<Manifest> CurrentManifests(const Table& table) {
  const auto snapshot = table.metadata->CurrentSnapshot();
  return snapshot ? ReadManifestList(*table.io, *snapshot) : std::vector<Manifest>();
}

}  // namespace lakepipe::iceberg
