#include "flow/position/log_checks.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace lakepipe::flow {

bool IsSameTopic(const Position& position, const kafka::Topic& topic) {
  return position.source.topic_id.empty() || topic.id.empty() || position.source.topic_id == topic.id;
}

void CheckSameTopic(const Position& position, const kafka::Topic& topic) {
  if (IsSameTopic(position, topic)) return;
  throw Error(kDataLoss,
              "topic '{}' was deleted and created again (its id was {} and is {}), so the loaded offsets "
              "mean nothing in it",
              topic.name, position.source.topic_id, topic.id)
      .Losing(Loss::kWholePosition)
      .Hint("Every record in it is new");
}

void CheckStillInLog(const Position& position, kafka::Broker& broker, const kafka::Topic& topic,
                     Deadline deadline) {
  CheckSameTopic(position, topic);
  const kafka::Offsets latest = broker.Latest(topic, deadline);
  Strings losses;
  for (const auto& [partition, earliest] : broker.Earliest(topic, deadline)) {
    const int64_t offset = position.OffsetOf(partition);
    if (offset < earliest) {
      losses.push_back(fmt::format("offsets {}-{} of partition {} were deleted before they were loaded",
                                   offset, earliest - 1, partition));
    } else if (offset > latest.at(partition)) {
      losses.push_back(fmt::format("partition {} ends at offset {}, before the position {}", partition,
                                   latest.at(partition), offset));
    }
  }
  if (!losses.empty())
    throw Error(kDataLoss, "in topic '{}', {}", topic.name, Excerpt(Join(losses, "; "), 2000));
}

kafka::Offsets FindTruncations(const Position& position, kafka::Broker& broker, Deadline deadline) {
  std::vector<kafka::Range> ranges;
  for (const auto& [partition, epoch] : position.progress.leader_epochs)
    ranges.push_back(position.RangeFrom(partition));
  return ranges.empty() ? kafka::Offsets() : broker.Divergence(position.source.topic, ranges, deadline);
}

std::string RetentionWarning(const Position& position, const kafka::Offsets& lags, kafka::Broker& broker) {
  constexpr int64_t kLargeBacklog = 1000;
  constexpr int64_t kBacklogPerReserve = 4;
  if (std::ranges::none_of(lags, [](const auto& lag) { return lag.second >= kLargeBacklog; })) return "";
  const kafka::Topic topic{position.source.topic, lags.rbegin()->first + 1};
  const kafka::Survey starts = broker.SurveyEarliest(topic, Deadline(limits::kKafkaProbeTimeout));
  for (const auto& [partition, earliest] : starts.offsets) {
    const int64_t reserve = position.OffsetOf(partition) - earliest;
    const int64_t lag = OffsetIn(lags, partition);
    if (earliest == 0 || reserve < 0 || lag < kLargeBacklog || reserve * kBacklogPerReserve >= lag) continue;
    return fmt::format(
        "retention is {} offsets short of the {} that partition {} has yet to load. Let the flow catch up, "
        "or raise the topic's retention",
        reserve, lag, partition);
  }
  return "";
}

}  // namespace lakepipe::flow
