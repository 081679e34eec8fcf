#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/limits.h"

namespace lakepipe::statements {

// What a server is started with.
struct ServiceSettings {
  std::string data_directory;
  int64_t memory_limit = 0;
  std::string warehouse;                  // Where new tables go. Empty for the data directory.
  std::map<std::string, std::string> s3;  // Under Iceberg's names.
  std::set<std::string> readers;          // The users who may change nothing.
  std::chrono::microseconds statement_timeout = limits::kStatementTime;
  std::string state;                          // PostgreSQL's URL, in place of the data directory.
  std::vector<std::string> virtual_clusters;  // The virtual clusters that this node serves. None means all.
  std::string cache_directory;                // Empty for one in the data directory, or else a temporary one.
};

}  // namespace lakepipe::statements
