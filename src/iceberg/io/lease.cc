#include "iceberg/io/lease.h"

#include <mutex>

#include "iceberg/io/file_io.h"

namespace lakepipe::iceberg {
namespace {

struct Leases {
  std::mutex mutex;
  std::multiset<std::string> names;
} leases;

}  // namespace

Lease LeaseFile(const std::string& uri) {
  const std::scoped_lock lock(leases.mutex);
  const auto entry = leases.names.insert(FileName(uri));
  return {&*entry, [entry](const void*) {
            const std::scoped_lock release_lock(leases.mutex);
            leases.names.erase(entry);
          }};
}

std::set<std::string> LeasedFileNames() {
  const std::scoped_lock lock(leases.mutex);
  return {leases.names.begin(), leases.names.end()};
}

}  // namespace lakepipe::iceberg
