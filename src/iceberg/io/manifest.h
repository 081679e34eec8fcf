#pragma once

#include <span>

#include "base/json.h"
#include "iceberg/io/file_io.h"
#include "iceberg/spec/data_file.h"
#include "iceberg/spec/metadata.h"
#include "iceberg/spec/table.h"

namespace lakepipe::iceberg {

// An entry of a manifest list.
struct Manifest {
  std::string path;
  int64_t bytes = 0;
  int spec_id = 0;
  bool has_deletes = false;
  int64_t snapshot_id = 0;
  SequenceNumber sequence_number = SequenceNumber::kNone;
  int64_t live_files = 0;
  std::shared_ptr<const Json> entry;  // All of it.
  Lease lease;                        // While it is new.
  std::optional<int64_t> first_row_id;
  UnknownFields unknown;
};

// How much of a manifest's entries is read. Each is several times slower than the one before.
enum class Detail { kWithoutMetrics, kForPruning, kAll };

// Writes a manifest of `files`, which have that spec and are all data or all deletes. Numbers that they leave
// out are inherited, so the manifest serves every attempt at a commit.
Manifest WriteManifest(const Table& table, int spec_id, std::span<const DataFile> files);

// With the inherited numbers filled in.
std::vector<DataFile> ReadManifest(const Table& table, const Manifest& manifest, Detail detail);

// `added` become the snapshot's own, and `kept` stay as they are. `notes` go into the file's header, which
// other engines pass over. Their names start with "lakepipe.". If the snapshot has a first row id, the
// manifests that have none get theirs, and its `added_rows` counts them.
void WriteManifestList(FileIo& io, Snapshot& snapshot, const std::vector<Manifest>& added,
                       const std::vector<Manifest>& kept, Properties notes);
Properties ReadNotes(FileIo& io, const Snapshot& snapshot);
// Newest first.
std::vector<Manifest> ReadManifestList(FileIo& io, const Snapshot& snapshot);
std::vector<Manifest> CurrentManifests(const Table& table);

}  // namespace lakepipe::iceberg
