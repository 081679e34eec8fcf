#pragma once

#include <condition_variable>
#include <thread>

#include "flow/report.h"
#include "flow/share.h"

namespace lakepipe::flow {

class Crew;
struct Run;

// Loads continuously from construction until it is stopped or fails, on a thread of its own that cuts and
// commits the workers' batches. After any passing trouble it starts again from the table's position, so
// there is only one way to recover. Thread-safe.
class Flow {
 public:
  // `on_end` is the last thing that the flow's thread calls.
  Flow(const Services& services, Spec spec, std::function<void()> on_end);
  ~Flow() { Stop(); }

  // Asks it to end, after committing the batch in hand unless `how` is kStopAtOnce. Stop() also waits for
  // that.
  void RequestStop(Event how = Event::kStop);
  void Stop();

  // Asks it to commit as soon as it has read everything before `ends`.
  void Hurry(const kafka::Offsets& ends);

  Report report() const;

 private:
  struct Requests {
    bool stop = false;  // The flow, or only this attempt if its share has changed.
    kafka::Offsets ends;
  };
  struct Shift;

  void Supervise();
  void Attempt(bool is_late);
  void StandBy(Run& run);
  void Announce(Run& run, int workers);
  bool Work(Run& run, bool has_rested);
  bool Rest(Run& run);
  bool Turn(Run& run, Shift& shift);
  void Commit(Run& run, Crew& crew);
  bool Probe(Run& run, const Crew* crew);
  void CheckProgress(Run& run, const Crew& crew, const kafka::Offsets& latest) const;
  void Publish(Run& run);
  void SetTrouble(const std::optional<Error>& error);
  void Apply(Event event);
  State state() const;
  std::optional<Error> trouble() const;
  bool IsFinished(const Run& run);
  void Notify();
  Requests WaitUntil(SteadyClock::time_point time);

  MemoryBudget memory_;
  Services services_;
  Spec spec_;
  std::function<void()> on_end_;
  // Only the flow's thread uses these.
  Share share_{spec_, [this] { Notify(); }};
  Millis backoff_{0};
  bool failure_is_recorded_ = false;  // As the failed job of a batch.
  bool group_refused_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool notified_ = false;
  Requests requests_;
  Report report_;

  std::once_flag joined_;
  std::thread thread_;
};

}  // namespace lakepipe::flow
