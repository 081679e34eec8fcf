#pragma once

#include <set>

#include "iceberg/catalog/catalog.h"

namespace lakepipe::iceberg {

inline constexpr const char* kMinSnapshotsProperty = "history.expire.min-snapshots-to-keep";

// What main and other branches keep, unless they say otherwise themselves.
struct Retention {
  int64_t max_age_ms = 0;
  int64_t min_snapshots = 1;
  // The rest are for main alone.
  int64_t max_snapshots = INT64_MAX;  // However young the others are.
  // With it, main keeps `main_snapshots` however old, and more for so long.
  std::optional<int64_t> main_age_ms;
  int64_t main_snapshots = 0;
};

// From the standard properties.
Retention RetentionOf(const TableMetadata& table);

// An update that removes the snapshots and references which have had their time. It may remove none.
TableUpdate PlanExpiry(const TableMetadata& table, const Retention& retention, int64_t now_ms);

// The files that only the snapshots which `after` has lost were using.
std::vector<std::string> FindGarbage(const Table& before, const Table& after);

// A manifest can name any path, such as that of a file which another table still has.
bool IsInside(const TableMetadata& table, const std::string& uri);

// Files that we wrote before `cutoff_ms`, in the table's folders and `more_folders`, and that neither a
// snapshot nor a commit in flight names. `spared` gives the names of more that must stay.
std::vector<std::string> FindOrphans(const Table& table, int64_t cutoff_ms,
                                     std::set<std::string> more_folders,
                                     const std::function<std::set<std::string>()>& spared);

}  // namespace lakepipe::iceberg
