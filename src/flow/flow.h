#pragma once

#include <condition_variable>
#include <thread>

#include "flow/meter.h"
#include "flow/position.h"
#include "flow/spec.h"
#include "flow/state.h"

namespace lakepipe::flow {

class Crew;
struct Run;

// Loads continuously from construction until it is stopped or fails, on a thread of its own that cuts and
// commits the workers' batches. After any passing trouble it starts again from the table's position, so
// there is only one way to recover. Thread-safe.
class Flow {
 public:
  // `on_end` is the last thing that the flow's thread calls. It gets the error that failed the flow, if one
  // did.
  using EndHandler = std::function<void(const std::optional<Error>& failure)>;

  Flow(const Services& services, Spec spec, EndHandler on_end);
  ~Flow() { Stop(); }

  // Asks it to end, after committing the batch in hand unless `how` is kStopAtOnce. Stop() also waits for
  // that.
  void RequestStop(Event how = Event::kStop);
  void Stop();

  // Returns when everything before `ends` is committed. Throws whatever stands in the way.
  void LoadUpTo(const kafka::Offsets& ends);

  State state() const;
  // How many workers it has, or will have after its rest.
  int workers() const { return workers_; }
  // The outage that it is waiting out, or what made it fail.
  std::optional<Error> trouble() const;
  Meter meter() const;

 private:
  struct Requests {
    bool stop = false;
    kafka::Offsets ends;  // Of the LoadUpTo calls that are waiting.
  };
  struct Shift;

  void Supervise();
  void Attempt(bool is_late);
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
  bool IsFinished(const Run& run);
  void Notify();
  Requests WaitUntil(SteadyClock::time_point time);

  MemoryBudget memory_;
  Services services_;
  Spec spec_;
  EndHandler on_end_;
  std::atomic<int> workers_ = 0;
  // Only the flow's thread uses these.
  Millis backoff_{0};
  bool failure_is_recorded_ = false;  // As the failed job of a batch.
  bool group_refused_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool notified_ = false;
  bool ended_ = false;
  State state_ = State::kScheduling;
  Requests requests_;
  std::optional<Position> committed_;
  std::optional<Error> trouble_;
  Meter meter_;

  std::once_flag joined_;
  std::thread thread_;
};

}  // namespace lakepipe::flow
