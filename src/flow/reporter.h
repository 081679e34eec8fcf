#pragma once

#include "flow/report.h"
#include "flow/spec.h"

namespace lakepipe::flow {

// Keeps one flow's Report, and tells the log and the job history of each trouble once. Any thread may call
// report() and Apply(); the rest is for the flow's own.
class Reporter {
 public:
  Reporter(const Spec& spec, store::JobHistory& jobs) : spec_(spec), jobs_(jobs) {}

  Report report() const;
  // Throws kInternal, and changes nothing, if the event is illegal.
  void Apply(Event event);

  std::optional<Error> trouble() const;
  void SetTrouble(const Error& error);
  void ClearTrouble();
  // The trouble that is set next has a failed job already.
  void NoteFailedJob() { has_failed_job_ = true; }
  // Nothing depends on the consumer group's offsets, so a failure to set them is only logged.
  void SetGroupTrouble(const std::optional<Error>& error);

  // Replaces those from before. A partition that is still among them keeps its time.
  void SetOutages(const kafka::Outages& outages);
  void SetWorkers(int workers, const kafka::Offsets& partitions);
  void SetCommitted(const kafka::Offsets& offsets);
  void CountCommit(int64_t input_bytes, SteadyClock::duration time);
  void SetIndexBytes(int64_t bytes);

 private:
  std::optional<Error> ExchangeTrouble(std::optional<Error> error);

  const Spec& spec_;
  store::JobHistory& jobs_;
  bool has_failed_job_ = false;
  bool has_group_trouble_ = false;
  mutable std::mutex mutex_;
  Report report_;
};

}  // namespace lakepipe::flow
