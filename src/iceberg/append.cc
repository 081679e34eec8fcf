#include "iceberg/append.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/error.h"
#include "base/ids.h"
#include "iceberg/manifest.h"

namespace lakepipe::iceberg {
namespace {

void Summarize(Properties& summary, const std::vector<DataFile>& files,
               const std::optional<Snapshot>& parent) {
  int64_t records = 0;
  int64_t bytes = 0;
  for (const DataFile& file : files) {
    records += file.records;
    bytes += file.bytes;
  }
  summary["operation"] = "append";
  summary["engine-name"] = "lakepipe";
  summary["engine-version"] = LAKEPIPE_VERSION;
  const std::map<std::string, int64_t> added = {
      {"data-files", std::ssize(files)}, {"records", records},   {"files-size", bytes}, {"delete-files", 0},
      {"position-deletes", 0},           {"equality-deletes", 0}};
  for (const auto& [what, count] : added) {
    if (count > 0) summary["added-" + what] = std::to_string(count);
    const std::string total = "total-" + what;
    if (parent && !parent->summary.contains(total)) continue;
    if (const auto before = parent ? ParseInteger(parent->summary.at(total)) : 0) {
      summary[total] = std::to_string(*before + count);
    }
  }
}

}  // namespace

Table Append(Catalog& catalog, const Table& table, const std::vector<DataFile>& files,
             const Stamper& stamper) {
  Json manifest;
  std::string previous_list;
  return catalog.Update(table, [&](const Table& head) {
    if (!previous_list.empty()) head.io->Discard(previous_list);
    const TableMetadata& metadata = *head.metadata;
    const std::optional<Snapshot> parent = metadata.CurrentSnapshot();
    Snapshot snapshot{.id = NewPositiveId(),
                      .sequence_number = metadata.last_sequence_number() + 1,
                      .timestamp_ms = std::max(NowMillis(), metadata.last_updated_ms())};
    Stamp stamp = stamper ? stamper(head, snapshot.sequence_number) : Stamp();
    if (manifest.is_null() && !files.empty()) manifest = WriteManifest(table, files);
    if (parent) snapshot.parent_id = parent->id;
    snapshot.summary = std::move(stamp.summary);
    Summarize(snapshot.summary, files, parent);
    snapshot.manifest_list = previous_list =
        fmt::format("{}/snap-{}-{}.avro", metadata.metadata_location(), snapshot.id, NewUuid());
    WriteManifestList(*head.io, snapshot, parent, manifest);
    return TableUpdate{.snapshot = std::move(snapshot), .properties = std::move(stamp.properties)};
  });
}

}  // namespace lakepipe::iceberg
