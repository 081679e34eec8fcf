#pragma once

#include "base/memory_budget.h"
#include "iceberg/write/append.h"

// Rewrites small files into larger ones, beside other writers, without changing the table's rows.
namespace lakepipe::iceberg {

struct CompactionPolicy {
  size_t least_files = 2;  // Of one partition.
  // Only smaller files are rewritten, and never one of three quarters of the target size.
  int64_t small_bytes = INT64_MAX;
  // A file joins others only if they are together as large as it, so that no row is rewritten again and
  // again.
  bool tiered = false;
  // A file that is not small is rewritten, even alone, when this share of its rows is deleted. A small one
  // is for any.
  double deleted_share = 0;
  // Whether a file is also rewritten for having an old spec or sort order.
  bool renews_layout = true;
  // The last sequence number of each age, ascending, if the rows' age matters. Files of two ages are never
  // joined, and a copy is as old as its newest source.
  std::vector<SequenceNumber> ages;
};

struct Compacted {
  int64_t files_removed = 0;
  int64_t files_added = 0;
  int64_t bytes_removed = 0;
  int64_t bytes_added = 0;
  bool has_more = false;  // The step was full, and another would get further.
};

// These commit one bounded step, beside any number of appends and deletes. They throw kFenced if another
// writer has rewritten the same files or manifests meanwhile.
Compacted CompactOnce(const Table& table, const CompactionPolicy& policy, MemoryBudget& memory);
// Does nothing below `least_manifests`. Returns how many it replaced.
int64_t MergeManifests(const Table& table, int64_t least_manifests);
// The current manifests name the files that their snapshot removed, with partition values and perhaps bounds.
// This commits a snapshot without those, if there are any.
void ForgetRemovedFiles(const Table& table);
// DuckDB cannot read a table while it lists a manifest whose spec partitions by a dropped column. This takes
// out those that have no live files, and says whether any is left.
bool ForgetSpecsOfDroppedColumns(const Table& table);

}  // namespace lakepipe::iceberg
