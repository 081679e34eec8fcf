#pragma once

#include <mutex>

#include "base/text.h"
#include "iceberg/spec/metadata.h"

namespace lakepipe::iceberg {

// How to reach object stores, under Iceberg's names, such as s3.endpoint. A catalog that vends credentials
// replaces them while files are open. Thread-safe.
class StoreSettings {
 public:
  // `renew` is called when half the credentials' lifetime is over. It must call Set().
  explicit StoreSettings(Properties settings, std::function<void()> renew = {});

  void Set(Properties settings);
  // The same pointer for as long as they do not change. It may call `renew`, so hold no lock.
  std::shared_ptr<const Properties> Get();

 private:
  std::function<void()> renew_;
  std::mutex mutex_;
  std::shared_ptr<const Properties> settings_;
  int64_t renew_at_ms_ = INT64_MAX;
};

// The first that is not empty, of these settings and then of these environment variables.
std::string FirstOf(const Properties& settings, const Strings& names, const Strings& variables = {});

// Whether a URL is an https one whose host is in that domain. The server's own bearer tokens go only there,
// since whoever may write a statement could otherwise have them sent to a host of theirs.
bool IsInDomain(std::string_view url, std::string_view domain);

}  // namespace lakepipe::iceberg
