#include "flow/source_health.h"

#include "base/limits.h"
#include "base/log.h"
#include "flow/position/log_checks.h"

namespace lakepipe::flow {
namespace {

Deadline ProbeDeadline() { return Deadline(limits::kKafkaProbeTimeout); }

}  // namespace

SourceHealth::SourceHealth(const Spec& spec, const PartitionAssignment& assignment, const Position& position)
    : spec_(spec), assignment_(assignment), position_(position), topic_(DescribeSame()) {}

// A broker that has just started may not know a topic yet, so a missing one counts as an outage.
kafka::Topic SourceHealth::Describe() const try {
  return spec_.broker->Describe(spec_.topic, ProbeDeadline());
} catch (const Error& error) {
  if (error.code() != kNotFound) throw;
  throw Error(kKafkaUnavailable, "{}", error.message());
}

kafka::Topic SourceHealth::DescribeSame() const {
  kafka::Topic topic = Describe();
  CheckSameTopic(position_, topic);
  return topic;
}

bool SourceHealth::is_drained() const {
  return is_reachable_ && std::ranges::all_of(ends_, [&](const auto& end) {
           return position_.OffsetOf(end.first) == end.second;
         });
}

void SourceHealth::RefreshEnds() {
  ends_ = assignment_.OwnPart(spec_.broker->Latest(topic_, ProbeDeadline()));
}

void SourceHealth::Probe(const Worker::Status& workers, bool is_held_up) {
  is_reachable_ = false;
  const kafka::Topic topic = DescribeSame();
  confirmed_ = workers.next;
  ends_ = assignment_.OwnPart(spec_.broker->Latest(topic, ProbeDeadline()));
  has_new_partitions_ = topic.partitions != topic_.partitions;
  RequireProgress(workers, is_held_up);
  WarnOfRetention(topic, workers.next);
  is_reachable_ = true;
}

// A consumer retries a failing fetch for ever without a word, while other requests may still work.
void SourceHealth::RequireProgress(const Worker::Status& workers, bool is_held_up) {
  const auto now = SteadyClock::now();
  const auto since = std::exchange(stalls_counted_at_, now);
  if (is_held_up) return;
  for (const auto& [partition, offset] : workers.next) {
    if (!ends_.contains(partition)) continue;
    Stall& stall = stalls_[partition];
    // Its records may be queued behind another partition's, for as long as the worker is kept busy.
    if (workers.dry_at.at(partition) >= since) stall.time += now - since;
    const int64_t end = std::min(ends_.at(partition), EndOf(spec_, partition));
    if (stall.offset != offset || offset >= end) stall = {offset};
    if (stall.time <= limits::kKafkaStall) continue;
    throw Error(kKafkaUnavailable, "topic '{}' partition {} has records from offset {}, but sends none",
                spec_.topic, partition, offset)
        .Hint("Check that every broker can be reached at the address it advertises");
  }
}

void SourceHealth::WarnOfRetention(const kafka::Topic& topic, const kafka::Offsets& read) {
  kafka::Offsets unread = ends_;
  for (auto& [partition, count] : unread)
    count -= read.contains(partition) ? read.at(partition) : position_.OffsetOf(partition);
  for (int32_t partition = 0; partition < topic.partitions; ++partition) unread.try_emplace(partition, 0);
  const std::string warning = RetentionWarning(position_, unread, *spec_.broker);
  if (!warning.empty() && !has_warned_) LogWarning(spec_.name + ": " + warning);
  has_warned_ = !warning.empty();
}

void SourceHealth::Confirm(const std::vector<Segment>& segments) const try {
  DescribeSame();
} catch (const Error& error) {
  const bool was_confirmed = std::ranges::all_of(segments, [&](const Segment& segment) {
    return OffsetIn(confirmed_, segment.partition) >= segment.end;
  });
  const bool has_no_id = position_.source.topic_id.empty();
  if (!error.is_transient() || !(was_confirmed || has_no_id)) throw;
}

void SourceHealth::ExplainLoss() const {
  CheckStillInLog(position_, *spec_.broker, Describe(), ProbeDeadline());
}

}  // namespace lakepipe::flow
