#include "iceberg/io/manifest.h"

#include <arrow/type.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "avro/container.h"
#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "iceberg/io/lease.h"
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
  if (field.type == kString || field.type == kBinary || field.type == kUuid) return value.get<std::string>();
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
  Json entry = {{"status", static_cast<int>(file.status)}, {"data_file", std::move(json)}};
  Write(entry, "snapshot_id", file.snapshot_id);
  Write(entry, "sequence_number", file.sequence_number);
  Write(entry, "file_sequence_number", file.file_sequence_number);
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
  return {entry.at("manifest_path"),
          entry.at("manifest_length"),
          entry.at("partition_spec_id"),
          entry["content"] != 0,
          entry.value("added_snapshot_id", int64_t{0}),
          entry["sequence_number"],
          int64_t{entry.at("added_files_count").get<int>()} + entry.at("existing_files_count").get<int>(),
          std::make_shared<const Json>(std::move(entry))};
}

void ReadRecords(FileIo& io, const std::string& path, const std::function<void(Json)>& take,
                 const Strings& skipped = {}) try {
  avro::ReadContainer(io.Read(path), take, skipped);
} catch (const Json::exception& error) {
  throw Error(kCorrupt, "{} does not follow Iceberg's format: {}", path, Excerpt(error.what(), 200));
}

}  // namespace

Manifest WriteManifest(const Table& table, int spec_id, std::span<const DataFile> files) {
  const TableMetadata& metadata = *table.metadata;
  const std::vector<Field> partition = metadata.PartitionerOf(spec_id).fields();
  const bool deletes = files[0].content != DataFile::kData;
  const std::string bytes =
      avro::WriteContainer(ManifestSchema(partition),
                           {{"schema", SchemaToJson(metadata.schema()).dump()},
                            {"schema-id", std::to_string(metadata.schema().id)},
                            {"partition-spec", PartitionFieldsToJson(metadata.SpecWithId(spec_id)).dump()},
                            {"partition-spec-id", std::to_string(spec_id)},
                            {"format-version", "2"},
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

std::vector<DataFile> ReadManifest(const Table& table, const Manifest& manifest, bool metrics) {
  static const Strings kMetrics = SplitList(
      "column_sizes,value_counts,null_value_counts,nan_value_counts,lower_bounds,upper_bounds,split_offsets");
  const std::vector<Field> partition = table.metadata->PartitionerOf(manifest.spec_id).fields();
  std::vector<DataFile> files;
  ReadRecords(
      *table.io, manifest.path,
      [&](const Json& entry) { files.push_back(FileOf(entry, manifest, partition)); },
      metrics ? Strings() : kMetrics);
  return files;
}

void WriteManifestList(FileIo& io, const Snapshot& snapshot, const std::vector<Manifest>& added,
                       const std::vector<Manifest>& kept, Properties notes) {
  const auto entry = [&](size_t i) {
    if (i >= added.size()) return *kept[i - added.size()].entry;
    Json own = *added[i].entry;
    own["sequence_number"] = snapshot.sequence_number;
    own["min_sequence_number"] =
        std::min(own["min_sequence_number"].get<SequenceNumber>(), snapshot.sequence_number);
    own["added_snapshot_id"] = snapshot.id;
    return own;
  };
  notes.insert({{"snapshot-id", std::to_string(snapshot.id)},
                {"parent-snapshot-id", snapshot.parent_id ? std::to_string(*snapshot.parent_id) : "null"},
                {"sequence-number", std::to_string(std::to_underlying(snapshot.sequence_number))},
                {"format-version", "2"}});
  io.Write(snapshot.manifest_list,
           avro::WriteContainer(ManifestListSchema(), std::move(notes), added.size() + kept.size(), entry));
}

Properties ReadNotes(FileIo& io, const Snapshot& snapshot) {
  Properties notes = avro::ReadHeader(io.Read(snapshot.manifest_list));
  std::erase_if(notes, [](const auto& note) { return !note.first.starts_with("lakepipe."); });
  return notes;
}

std::vector<Manifest> ReadManifestList(FileIo& io, const Snapshot& snapshot) {
  if (snapshot.manifest_list.empty())
    throw Error(kUnsupported, "snapshot {} has no manifest list, as in Iceberg format version 1",
                snapshot.id);
  std::vector<Manifest> manifests;
  ReadRecords(io, snapshot.manifest_list,
              [&](Json entry) { manifests.push_back(ManifestOf(std::move(entry))); });
  return manifests;
}

std::vector<Manifest> CurrentManifests(const Table& table) {
  const auto snapshot = table.metadata->CurrentSnapshot();
  return snapshot ? ReadManifestList(*table.io, *snapshot) : std::vector<Manifest>();
}

}  // namespace lakepipe::iceberg
