#include "statements/kafka/start_warnings.h"

#include "base/log.h"
#include "flow/position/overlap.h"
#include "statements/core/results.h"

namespace lakepipe::statements {
namespace {

void IfKafkaAnswers(const std::function<void(Deadline)>& ask) try {
  ask(Deadline(limits::kKafkaProbeTimeout));
} catch (const Error& error) {
  LogWarning("a check of a new flow was left out: " + error.message());
}

}  // namespace

void WarnOfPassedRecords(Invocation& call, kafka::Broker& broker, const kafka::Topic& topic,
                         const flow::Position& start, const std::string& how_to_load_them) {
  IfKafkaAnswers([&](Deadline deadline) {
    int64_t passed = 0;
    const kafka::Offsets earliest = broker.Earliest(topic, deadline);
    for (const auto& [partition, first] : earliest)
      passed += std::max<int64_t>(start.OffsetOf(partition) - first, 0);
    for (const flow::Segment& loaded : start.coverage.earlier) {
      if (!earliest.contains(loaded.partition)) continue;
      const int64_t end = std::min(loaded.end, start.OffsetOf(loaded.partition));
      passed -= std::max<int64_t>(end - std::max(loaded.begin, earliest.at(loaded.partition)), 0);
    }
    if (passed == 0) return;
    call.warnings.push_back(
        fmt::format("it starts at the latest offsets, and passes over up to {} record(s) that topic '{}' "
                    "already has. To load them, {}",
                    passed, topic.name, how_to_load_them));
  });
}

void WarnOfGroupMembers(Invocation& call, kafka::Broker& broker, const std::string& group) {
  if (group.empty()) return;
  IfKafkaAnswers([&](Deadline deadline) {
    const int members = broker.GroupMembers(deadline);
    if (members == 0) return;
    call.warnings.push_back(fmt::format(
        "group '{}' has {} live member(s). The flow loads every record all the same, and overwrites the "
        "group's offsets once they have left. Give it a group id of its own",
        group, members));
  });
}

void WarnOfOverlaps(Invocation& call, const iceberg::Table& table, const flow::Position& position) {
  for (const flow::Overlap& overlap : flow::ComingOverlaps(table.catalog->Reload(table), position)) {
    call.warnings.push_back(fmt::format(
        "table {} already has the offsets {} of topic '{}', from {}, and will be given their rows again",
        table.name.ToString(), Excerpt(flow::FormatSegments(overlap.segments), 300), position.source.topic,
        overlap.loader));
  }
}

void CheckStartTime(Invocation& call, std::string_view option, const flow::Reset& start) {
  constexpr int64_t kEarly1973 = 100'000'000'000;
  constexpr int64_t kYear10000 = 253'402'300'800'000;
  const int64_t millis = start.timestamp_ms;
  if (start.kind != flow::Reset::kTimestamp) return;
  if (millis >= kYear10000) {
    throw Error(kInvalid, "{} counts milliseconds, so {} is after the year 9999", option, millis)
        .Hint("Divide microseconds by 1000, or write a time such as '2026-03-02 08:00:00'");
  }
  if (millis > NowMillis()) {
    call.warnings.push_back(
        fmt::format("{} is {}, which is in the future. Where no record is that late, loading starts at the "
                    "topic's end, without waiting for that time",
                    option, FormatTime(call, millis)));
  } else if (millis > 0 && millis < kEarly1973) {
    call.warnings.push_back(
        fmt::format("{} counts milliseconds, so {} is {}", option, millis, FormatTime(call, millis)));
  }
}

}  // namespace lakepipe::statements
