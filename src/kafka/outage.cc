#include <ranges>

#include "base/text.h"
#include "kafka/broker.h"

namespace lakepipe::kafka {
namespace {

constexpr size_t kOutagesNamed = 5;

std::string_view WayOutOf(Outage::Cause cause) {
  switch (cause) {
    case Outage::kNoLeader: return "Start a broker that has a replica in sync";
    case Outage::kRefused: return "Check the broker's state and this user's permissions";
    default: return "Check that every broker is up, and can be reached at the address it advertises";
  }
}

}  // namespace

std::string_view Outage::cause_name() const {
  switch (cause) {
    case kNoLeader: return "no_leader";
    case kSilentLeader: return "leader_silent";
    case kRefused: return "refused";
    default: return "no_records";
  }
}

Error OutageError(const std::string& topic, const Outages& outages) {
  Strings parts;
  for (const auto& [partition, outage] : outages | std::views::take(kOutagesNamed))
    parts.push_back(fmt::format("partition {} {}", partition, outage.reason));
  if (outages.size() > kOutagesNamed)
    parts.push_back(fmt::format("{} more stand still", outages.size() - kOutagesNamed));
  return Error(kKafkaUnavailable, "topic '{}' {}", topic, Join(parts, "; "))
      .Hint("{}", WayOutOf(outages.begin()->second.cause));
}

}  // namespace lakepipe::kafka
