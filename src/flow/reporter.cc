#include "flow/reporter.h"

#include "base/log.h"

namespace lakepipe::flow {

Report Reporter::report() const {
  const std::scoped_lock lock(mutex_);
  return report_;
}

void Reporter::Apply(Event event) {
  const std::scoped_lock lock(mutex_);
  report_.state = After(report_.state, event);
}

std::optional<Error> Reporter::trouble() const {
  const std::scoped_lock lock(mutex_);
  return report_.trouble;
}

std::optional<Error> Reporter::ExchangeTrouble(std::optional<Error> error) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(report_.trouble, std::move(error));
}

void Reporter::SetTrouble(const Error& error) {
  const bool has_job = std::exchange(has_failed_job_, false);
  const std::optional<Error> before = ExchangeTrouble(error);
  if (error.is_transient()) Apply(Event::kTrouble);
  if (before && before->message() == error.message()) return;
  LogWarning(fmt::format("{} {}: {}", spec_.name, error.is_transient() ? "will try again" : "has failed",
                         error.Describe()));
  if (!has_job) jobs_.RecordFailure(spec_.job, error);
}

void Reporter::ClearTrouble() {
  if (!ExchangeTrouble(std::nullopt)) return;
  Apply(Event::kWorkersUp);
  LogInfo(spec_.name + " has recovered");
}

void Reporter::SetGroupTrouble(const std::optional<Error>& error) {
  if (error && !has_group_trouble_) LogWarning(fmt::format("{}: {}", spec_.name, error->Describe()));
  has_group_trouble_ = error.has_value();
}

void Reporter::SetOutages(const kafka::Outages& outages) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(report_.standstills, [&](const auto& entry) { return !outages.contains(entry.first); });
  for (const auto& [partition, outage] : outages) {
    Standstill& standstill = report_.standstills[partition];
    standstill = {std::string(outage.cause_name()), outage.reason,
                  standstill.since_ms > 0 ? standstill.since_ms : NowMillis()};
  }
}

void Reporter::SetWorkers(int workers, const kafka::Offsets& partitions) {
  const std::scoped_lock lock(mutex_);
  report_.workers = workers;
  report_.partitions.clear();
  for (const auto& [partition, offset] : partitions) report_.partitions.push_back(partition);
}

void Reporter::SetCommitted(const kafka::Offsets& offsets) {
  const std::scoped_lock lock(mutex_);
  report_.has_position = true;
  report_.committed = offsets;
}

void Reporter::CountCommit(int64_t input_bytes, SteadyClock::duration time) {
  const std::scoped_lock lock(mutex_);
  report_.meter.input_bytes += input_bytes;
  ++report_.meter.commits;
  report_.meter.commit_micros += std::chrono::ceil<std::chrono::microseconds>(time).count();
}

void Reporter::SetIndexBytes(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  report_.meter.index_bytes = bytes;
}

}  // namespace lakepipe::flow
