#include "iceberg/catalog/commit_fate.h"

#include "iceberg/io/manifest.h"

namespace lakepipe::iceberg {

// No two snapshots of a table have one sequence number.
Fate FateOf(const Snapshot& sent, const Table& head) {
  if (head.metadata->FindSnapshot(sent.id) != nullptr) return Fate::kLanded;
  if (head.metadata->last_sequence_number() < sent.sequence_number) return Fate::kAbsent;
  if (std::ranges::contains(head.metadata->snapshots(), sent.sequence_number, &Snapshot::sequence_number))
    return Fate::kBeaten;
  for (const Manifest& manifest : CurrentManifests(head)) {
    if (manifest.snapshot_id == sent.id) return Fate::kLanded;
    if (manifest.sequence_number == sent.sequence_number) return Fate::kBeaten;
  }
  return Fate::kUnknown;
}

}  // namespace lakepipe::iceberg
