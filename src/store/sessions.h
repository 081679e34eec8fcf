#pragma once

#include <map>

#include "db/database.h"
#include "query/compile.h"
#include "store/names.h"

namespace lakepipe::store {

// The one Spark option that statements follow: INSERT OVERWRITE is "static" or "dynamic".
inline constexpr const char* kOverwriteMode = "spark.sql.sources.partitionOverwriteMode";

struct Session {
  query::Settings settings;
  std::string virtual_cluster = kDefaultVirtualCluster;
  std::string tag;
  std::map<std::string, std::string> spark_options;  // Kept for the client to read back.
};

// What USE and SET have changed, by the client's own session id. It is stored, so that a request which is
// retried across a restart means what it meant before. Thread-safe.
class Sessions {
 public:
  explicit Sessions(Database& state) : database_(state) {}

  // The defaults, for an id that has changed nothing.
  Session Get(const std::string& user, const std::string& id);
  // When there are too many, the one that has been idle longest is forgotten.
  void Put(const std::string& user, const std::string& id, const Session& session);
  void Remove(const std::string& user, const std::string& id);

 private:
  Database& database_;
};

}  // namespace lakepipe::store
