#include "flow/flow.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/limits.h"
#include "base/log.h"
#include "flow/commit.h"
#include "flow/crew.h"
#include "flow/dead_letters.h"
#include "flow/start.h"

namespace lakepipe::flow {
namespace {

constexpr Millis kFirstBackoff{200};
constexpr Millis kLongestBackoff{5000};
constexpr Millis kShortestProbeInterval{1000};
constexpr Millis kLongestProbeInterval{5000};
// How often progress is looked at while somebody waits for it.
constexpr Millis kWatchInterval{20};
// How long a stop waits for a split batch, which cannot be committed in part.
constexpr Millis kSplitStopTimeout{10'000};

constexpr Millis kGroupTimeout{500};
constexpr Millis kLateInterval{2000};
// An idle flow should not keep somebody's catalog busy.
constexpr Millis kRemoteLookInterval{30'000};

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

}  // namespace

// What one attempt knows. It ends when any of this stops being true.
struct Flow::Run {
  iceberg::Table target;
  Position position;
  kafka::Topic topic;
  int threads = 0;
  kafka::Offsets read;  // How far the workers have come.
  std::map<int32_t, std::pair<int64_t, SteadyClock::time_point>> last_progress;
  bool group_is_behind = true;
  bool warned_of_retention = false;
  int64_t batch_start_micros = NowMicros();
  SteadyClock::time_point next_cut;
  SteadyClock::time_point next_probe;
  SteadyClock::time_point next_look_at_table;
  std::optional<Deadline> stop_deadline;
};

Flow::Flow(const Services& services, Spec spec, EndHandler on_end)
    : services_(services),
      spec_(std::move(spec)),
      on_end_(std::move(on_end)),
      thread_(&Flow::Supervise, this) {}

void Flow::Apply(Event event) {
  const std::scoped_lock lock(mutex_);
  state_ = After(state_, event).value_or(state_);
}

State Flow::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void Flow::RequestStop(Event how) {
  const std::scoped_lock lock(mutex_);
  state_ = After(state_, how).value_or(state_);
  requests_.stop = notified_ = true;
  changed_.notify_all();
}

void Flow::Stop() {
  RequestStop();
  std::call_once(joined_, [&] { thread_.join(); });
}

void Flow::Notify() {
  const std::scoped_lock lock(mutex_);
  notified_ = true;
  changed_.notify_all();
}

Flow::Requests Flow::WaitUntil(SteadyClock::time_point time) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, time, [&] { return std::exchange(notified_, false); });
  return requests_;
}

void Flow::LoadUpTo(const kafka::Offsets& ends) {
  std::unique_lock lock(mutex_);
  for (const auto& [partition, end] : ends)
    requests_.ends[partition] = std::max(requests_.ends[partition], end);
  notified_ = true;
  changed_.notify_all();
  const auto done = [&] { return committed_ && Reached(committed_->offsets, ends); };
  // Trouble from before the call may be over, so it gets some time to clear.
  const Deadline patience(limits::kKafkaTimeout);
  while (!done() && !ended_ && !(trouble_ && patience.passed())) {
    if (patience.passed() && spec_.cluster->load().suspended)
      throw Error(kInvalid, "the virtual cluster is suspended").Hint("Resume it");
    changed_.wait_for(lock, kShortestProbeInterval);
  }
  if (!done())
    throw trouble_.value_or(Error(kCancelled, "{} was stopped before it had caught up", spec_.name));
}

std::optional<Error> Flow::trouble() const {
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

void Flow::SetTrouble(const std::optional<Error>& error) {
  std::unique_lock lock(mutex_);
  const std::optional<Error> before = std::exchange(trouble_, error);
  lock.unlock();
  if (error ? MayPass(*error) : before.has_value()) Apply(error ? Event::kTrouble : Event::kWorkersUp);
  if (before && !error) LogInfo(spec_.name + " has recovered");
  if (!error || (before && before->message() == error->message())) return;
  LogWarning(fmt::format("{} {}: {}", spec_.name, MayPass(*error) ? "will try again" : "has failed",
                         error->Describe()));
  if (!std::exchange(failure_is_recorded_, false)) services_.jobs.RecordFailure(spec_.job, *error);
}

void Flow::Supervise() {
  Requests requests = WaitUntil(SteadyClock::now());
  while (!requests.stop && requests.ends.empty() && NowMillis() < spec_.start_at_ms) {
    requests = WaitUntil(SteadyClock::now() + Millis(spec_.start_at_ms - NowMillis()));
  }
  std::optional<Error> failure;
  bool is_late = false;
  while (!requests.stop && IsActive(state())) {
    try {
      Attempt(std::exchange(is_late, false));
    } catch (...) {
      const Error error = CurrentError();
      // The batch in hand is read again, and is due already.
      if ((is_late = error.code() == kSchemaChanged)) continue;
      SetTrouble(error);
      if (!MayPass(error)) {
        failure = error;
        break;
      }
      backoff_ = std::clamp(backoff_ * 2, kFirstBackoff, kLongestBackoff);
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, backoff_, [&] { return requests_.stop || !IsActive(state_); });
    requests = requests_;
  }
  workers_ = 0;
  Apply(failure ? Event::kFailure : Event::kWorkersDown);
  on_end_(failure);
  const std::scoped_lock lock(mutex_);
  ended_ = true;
  changed_.notify_all();
}

void Flow::Attempt(bool is_late) {
  Run run;
  run.target = spec_.load_target();
  run.threads = spec_.cluster->threads();
  run.position = RequirePosition(run.target, spec_.position_key);
  if (run.position.rolled_back) {
    LogWarning(fmt::format("table {} was rolled back, so {} goes on from that snapshot's position",
                           run.target.name.ToString(), spec_.name));
    run.position = FenceOthers(run.target, spec_.position_key);
  }
  services_.dead_letters.Deliver(run.target, spec_.position_key, run.position);
  if (IsFinished(run)) return;
  run.topic = DescribeTopic(spec_);
  CheckSameTopic(run.position, run.topic);
  try {
    Crew crew(services_, spec_, run.target, run.position, spec_.broker->Latest(run.topic, Soon()),
              [this] { Notify(); });
    run.next_cut = SteadyClock::now() + (is_late ? std::min(spec_.interval, kLateInterval) : spec_.interval);
    run.next_probe = SteadyClock::now() + kShortestProbeInterval;
    workers_ = crew.size();
    if (!trouble()) Apply(Event::kWorkersUp);
    Publish(run);
    while (Turn(run, crew)) {
    }
  } catch (const Error& error) {
    // The consumer knows only that an offset is missing. This says which, and why.
    if (error.code() == kDataLoss) CheckStillInLog(run.position, *spec_.broker, DescribeTopic(spec_), Soon());
    throw;
  }
}

bool Flow::IsFinished(const Run& run) {
  if (!spec_.ends || !Reached(run.position.offsets, *spec_.ends)) return false;
  Apply(Event::kSourceEnded);
  return true;
}

// Waits for one thing to do, and does it. False when the attempt is over.
bool Flow::Turn(Run& run, Crew& crew) {
  Requests requests = WaitUntil(SteadyClock::now());
  Worker::Status status = crew.status();
  const auto awaited = [&] { return !Reached(run.position.offsets, requests.ends); };
  const auto batch_is_over = [&] {
    if (crew.is_split()) return status.finished;
    return requests.stop || status.full || status.finished || SteadyClock::now() >= run.next_cut ||
           (awaited() && Reached(status.next, requests.ends));
  };
  if (!batch_is_over()) {
    auto wake = requests.stop ? SteadyClock::time_point::max() : run.next_probe;
    if (!crew.is_split()) wake = std::min(wake, run.next_cut);
    if (awaited() || requests.stop) wake = std::min(wake, SteadyClock::now() + kWatchInterval);
    requests = WaitUntil(wake);
    status = crew.status();
  }
  if (state() == State::kStopping) return false;
  run.read = status.next;
  const bool outdated = SteadyClock::now() >= run.next_probe && !requests.stop && Probe(run, crew);
  if (crew.is_split() && !status.finished) {
    if (requests.stop && !run.stop_deadline) run.stop_deadline.emplace(kSplitStopTimeout);
    return !run.stop_deadline || !run.stop_deadline->passed();
  }
  if (outdated || batch_is_over()) Commit(run, crew);
  return !outdated && !requests.stop && !status.finished;
}

void Flow::Commit(Run& run, Crew& crew) {
  run.next_cut = SteadyClock::now() + spec_.interval;
  store::Job job = spec_.job;
  job.start_micros = std::exchange(run.batch_start_micros, NowMicros());
  const auto advanced = [&](const auto& read) { return read.second != run.position.OffsetOf(read.first); };
  if (!crew.is_split() && !spec_.ends && std::ranges::none_of(crew.status().next, advanced)) return;
  const Batch batch = crew.Cut();
  if (batch.segments.empty()) return;
  try {
    // The consumer follows a re-created topic without a word, so this is checked after reading.
    CheckSameTopic(run.position, DescribeTopic(spec_));
  } catch (const Error& error) {
    if (!MayPass(error)) {
      batch.Discard(*run.target.io);
      throw;
    }
  }
  failure_is_recorded_ = true;
  services_.jobs.Track(job, [&](store::Job& tracked) {
    run.position = CommitBatch(services_, spec_, run.target, run.position.epoch, batch, tracked);
  });
  failure_is_recorded_ = false;
  run.group_is_behind = true;
  run.next_look_at_table = std::min(run.next_look_at_table, SteadyClock::now() + kLongestProbeInterval);
  services_.dead_letters.Deliver(run.target, spec_.position_key, run.position);
  backoff_ = {};
  SetTrouble(std::nullopt);
  Publish(run);
}

// Tells those who watch: the consumer group, for lag monitors, and callers of LoadUpTo.
void Flow::Publish(Run& run) {
  try {
    if (run.group_is_behind)
      spec_.broker->CommitGroupOffsets(spec_.topic, run.position.offsets, Deadline(kGroupTimeout));
    run.group_is_behind = group_refused_ = false;
  } catch (const Error& error) {
    // Nothing depends on the group's offsets, and the next probe tries again.
    if (!std::exchange(group_refused_, true)) LogWarning(fmt::format("{}: {}", spec_.name, error.message()));
  }
  const std::scoped_lock lock(mutex_);
  committed_ = run.position;
  changed_.notify_all();
}

// librdkafka retries a failing fetch for ever without a word, while other requests may still work.
void Flow::CheckProgress(Run& run, const kafka::Offsets& latest) const {
  const auto now = SteadyClock::now();
  for (const auto& [partition, offset] : run.read) {
    auto& [seen, since] = run.last_progress.try_emplace(partition, offset, now).first->second;
    const flow::Cluster::Load load = spec_.cluster->load();
    const int64_t end = std::min(latest.at(partition), EndOf(spec_, partition));
    if (std::exchange(seen, offset) != offset || offset >= end || load.suspended || load.queued > 0)
      since = now;
    if (now - since > limits::kKafkaStall) {
      throw Error(kKafkaUnavailable, "topic '{}' partition {} has records from offset {}, but sends none",
                  spec_.topic, partition, offset)
          .Hint("Check that every broker can be reached at the address it advertises");
    }
  }
}

// Looks for what a consumer does not report. True if the attempt must start again to take it in.
bool Flow::Probe(Run& run, const Crew& crew) {
  bool outdated = run.threads != spec_.cluster->threads();
  if (SteadyClock::now() >= run.next_look_at_table) {
    const iceberg::Table head = run.target.catalog->Reload(run.target);
    const iceberg::TableMetadata& before = *run.target.metadata;
    outdated |=
        head.metadata->schema().id != before.schema().id || head.metadata->spec().id != before.spec().id;
    if (const Position held = RequirePosition(head, spec_.position_key);
        held.rolled_back || held.offsets != run.position.offsets) {
      throw Error(kFenced, "the position in table {} has been moved", head.name.ToString());
    }
    if (head.catalog->is_remote()) run.next_look_at_table = SteadyClock::now() + kRemoteLookInterval;
  }
  try {
    const kafka::Topic topic = DescribeTopic(spec_);
    CheckSameTopic(run.position, topic);
    const kafka::Offsets latest = spec_.broker->Latest(topic, Soon());
    outdated |=
        topic.partitions != run.topic.partitions ||
        (std::cmp_equal(run.read.size(), topic.partitions) && crew.WouldSplit({.offsets = run.read}, latest));
    CheckProgress(run, latest);
    kafka::Offsets unread = latest;
    for (auto& [partition, count] : unread)
      count -= run.read.contains(partition) ? run.read.at(partition) : run.position.OffsetOf(partition);
    const std::string warning = RetentionWarning(run.position, unread, *spec_.broker);
    if (!std::exchange(run.warned_of_retention, !warning.empty()) && !warning.empty())
      LogWarning(spec_.name + ": " + warning);
    // Only a commit shows that trouble with storage or memory is over.
    const auto current = trouble();
    if (current && (current->code() == kKafkaUnavailable || Reached(run.position.offsets, latest)))
      SetTrouble(std::nullopt);
    Publish(run);
  } catch (const Error& error) {
    if (!MayPass(error)) throw;
    SetTrouble(error);
  }
  run.next_probe =
      SteadyClock::now() + std::clamp(spec_.interval, kShortestProbeInterval, kLongestProbeInterval);
  return outdated;
}

}  // namespace lakepipe::flow
