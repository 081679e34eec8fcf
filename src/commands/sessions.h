#pragma once

#include <map>
#include <mutex>

#include "base/clock.h"
#include "query/compile.h"

namespace lakepipe::commands {

inline constexpr const char* kDefaultCluster = "default";

struct Session {
  query::Settings settings;
  std::string cluster = kDefaultCluster;
  std::string tag;
};

// What USE and SET have changed, by the client's own session id. In memory only. Thread-safe.
class Sessions {
 public:
  // The defaults, for an id that has changed nothing.
  Session Get(const std::string& id);
  // When there are too many, the one that has been idle longest is forgotten.
  void Put(const std::string& id, const Session& session);

 private:
  struct Entry {
    Session session;
    SteadyClock::time_point last_used;
  };
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

// Applies a SET, or a hint of the same name. False for a key that is not one of `settings`.
bool ApplySetting(query::Settings& settings, const std::string& key, const std::string& value);

}  // namespace lakepipe::commands
