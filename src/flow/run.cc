#include "flow/run.h"

#include <algorithm>
#include <array>

#include "base/limits.h"

namespace lakepipe::flow {

bool Run::is_idle() const {
  return is_reachable && std::ranges::all_of(latest, [&](const auto& end) {
           return position.OffsetOf(end.first) == end.second;
         });
}

bool Run::has_read(const kafka::Offsets& next) const {
  return std::ranges::any_of(next,
                             [&](const auto& one) { return one.second != position.OffsetOf(one.first); });
}

Deadline Soon() { return Deadline(limits::kKafkaProbeTimeout); }

bool MayPass(const Error& error) {
  return std::ranges::contains(std::array{kKafkaUnavailable, kStorage, kOutOfMemory, kFenced,
                                          kCatalogUnavailable, kRegistryUnavailable},
                               error.code());
}

bool Reached(const kafka::Offsets& offsets, const kafka::Offsets& ends) {
  return std::ranges::all_of(ends, [&](const auto& end) {
    return (offsets.contains(end.first) ? offsets.at(end.first) : 0) >= end.second;
  });
}

// A broker that has just started may not know a topic yet, so a missing one counts as an outage.
kafka::Topic DescribeTopic(const Spec& spec) try {
  return spec.broker->Describe(spec.topic, Soon());
} catch (const Error& error) {
  if (error.code() != kNotFound) throw;
  throw Error(kKafkaUnavailable, "{}", error.message());
}

}  // namespace lakepipe::flow
