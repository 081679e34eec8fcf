#pragma once

#include <set>

#include "iceberg/catalog.h"

namespace lakepipe::iceberg {

// What main and other branches keep, unless they say otherwise themselves.
struct Retention {
  int64_t max_age_ms = 0;
  int64_t min_snapshots = 1;
  int64_t max_snapshots = INT64_MAX;  // Of main, however young the rest are.
};

// From the standard properties.
Retention RetentionOf(const TableMetadata& table);

// An update that removes the snapshots and references which have had their time. It may remove none.
TableUpdate PlanExpiry(const TableMetadata& table, const Retention& retention, int64_t now_ms);

struct Garbage {
  std::vector<std::string> metadata_files;
  std::vector<std::string> data_files;
};

// The files that only the snapshots which `after` has lost were using.
Garbage FindGarbage(const Table& before, const Table& after);

// Files that we wrote before `cutoff_ms`, and that neither a snapshot nor a commit in flight names. `spared`
// gives the names of more that must stay.
std::vector<std::string> FindOrphans(const Table& table, int64_t cutoff_ms,
                                     const std::function<std::set<std::string>()>& spared);

}  // namespace lakepipe::iceberg
