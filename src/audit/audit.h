// Checks what a flow has committed against the table's history, its files and Kafka. It changes no position.

#pragma once

#include "flow/position/position.h"
#include "flow/spec.h"
#include "iceberg/read/scan.h"

namespace lakepipe::audit {

struct Finding {
  std::string status;  // Such as OVERLAP.
  std::string detail;
};

struct PartitionAudit {
  std::vector<Finding> findings;
  int64_t position = 0;
  int64_t ledger_from = 0;  // Where the commits that the table still has begin.
  int64_t commits = 0;
  std::optional<kafka::Range> log;
  // Of a deep audit.
  std::optional<int64_t> reread_from;
  int64_t records_reread = 0;
  int64_t rows_compared = 0;
};

struct Audit {
  iceberg::Table table;
  flow::Position position;
  std::vector<iceberg::ScanFile> files;
  std::map<int32_t, PartitionAudit> partitions;
  std::vector<Finding> findings;  // Those that belong to no one partition.
  Strings not_checked;
  bool is_changed_by_others = false;  // Since the baseline, as far as the snapshots tell.
};

Audit RunAudit(const flow::Services& services, const flow::Spec& spec, bool deep);

}  // namespace lakepipe::audit
