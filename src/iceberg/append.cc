#include "iceberg/append.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/error.h"
#include "base/ids.h"
#include "iceberg/manifest.h"

namespace lakepipe::iceberg {
namespace {

void Summarize(Properties& summary, SnapshotChange change, const std::optional<Snapshot>& parent) {
  summary["operation"] = change.operation;
  summary["engine-name"] = "lakepipe";
  summary["engine-version"] = LAKEPIPE_VERSION;
  for (const auto& [name, count] : change.counts) summary[name] = std::to_string(count);
  for (const std::string what :
       {"data-files", "records", "files-size", "delete-files", "position-deletes", "equality-deletes"}) {
    const std::string total = "total-" + what;
    if (parent && !parent->summary.contains(total)) continue;
    if (const auto before = parent ? ParseInteger(parent->summary.at(total)) : 0) {
      summary[total] = std::to_string(*before + change.counts["added-" + what] -
                                      change.counts["deleted-" + what] - change.counts["removed-" + what]);
    }
  }
}

}  // namespace

void SnapshotChange::Count(const DataFile& file, bool is_added) {
  const std::string verb = is_added ? "added-" : "removed-";
  counts[verb + "files-size"] += file.bytes;
  if (file.content == DataFile::kData) {
    ++counts[is_added ? "added-data-files" : "deleted-data-files"];
    counts[is_added ? "added-records" : "deleted-records"] += file.records;
  } else {
    ++counts[verb + "delete-files"];
    counts[verb + (file.content == DataFile::kPositionDeletes ? "position-deletes" : "equality-deletes")] +=
        file.records;
  }
}

Table CommitSnapshot(const Table& table, const SnapshotChange& change, const Stamper& stamper) {
  std::string list;
  Lease lease;
  return table.catalog->Update(table, [&](const Table& head) {
    // Only a conflict brings it here again, so nothing refers to the last list.
    if (!list.empty()) head.io->Discard(list);
    const TableMetadata& metadata = *head.metadata;
    const std::optional<Snapshot> parent = metadata.CurrentSnapshot();
    Snapshot snapshot{.id = change.snapshot_id,
                      .sequence_number = metadata.last_sequence_number() + 1,
                      .timestamp_ms = std::max(NowMillis(), metadata.last_updated_ms())};
    if (parent) snapshot.parent_id = parent->id;
    Stamp stamp;
    std::vector<Manifest> kept;
    try {
      if (stamper) stamp = stamper(head, snapshot.sequence_number);
      kept = CurrentManifests(head);
      if (change.keep) change.keep(kept);
    } catch (const Error&) {
      for (const Manifest& manifest : change.added) head.io->Discard(manifest.path);
      throw;
    }
    // One that only records removals has served its own snapshot.
    std::erase_if(kept, [](const Manifest& manifest) { return manifest.live_files == 0; });
    snapshot.summary = std::move(stamp.summary);
    Summarize(snapshot.summary, change, parent);
    snapshot.manifest_list = list =
        fmt::format("{}/snap-{}-{}.avro", metadata.metadata_location(), snapshot.id, metadata.NewFileName());
    lease = LeaseFile(list);
    WriteManifestList(*head.io, snapshot, change.added, kept);
    return TableUpdate{.snapshot = std::move(snapshot), .properties = std::move(stamp.properties)};
  });
}

Table Append(const Table& table, const std::vector<DataFile>& files, const Stamper& stamper) {
  SnapshotChange change{"append", NewPositiveId()};
  if (!files.empty()) change.added.push_back(WriteManifest(table, table.metadata->spec().id, files));
  for (const DataFile& file : files) change.Count(file, true);
  return CommitSnapshot(table, change, stamper);
}

}  // namespace lakepipe::iceberg
