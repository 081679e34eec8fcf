#pragma once

#include "iceberg/upkeep/expiry.h"

// Snapshot expiry for tables that hold positions.
namespace lakepipe::maintenance {

struct Expired {
  int64_t snapshots = 0;
  std::vector<std::string> garbage;  // Still to be removed.
};

// Expires snapshots, if there are at least `least`, without changing what any position in the table means.
Expired Expire(const iceberg::Table& table, const iceberg::Retention& retention, size_t least);

}  // namespace lakepipe::maintenance
