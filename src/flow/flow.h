#pragma once

#include <condition_variable>
#include <thread>

#include "flow/position.h"
#include "flow/spec.h"

namespace lakepipe::flow {

class Crew;

// Loads continuously from construction until it is stopped or fails, on a thread of its own that cuts and
// commits the workers' batches. After any passing trouble it starts again from the table's position, so
// there is only one way to recover. Thread-safe.
class Flow {
 public:
  // `on_failure` is called from the flow's thread, for an error that trying again would not mend.
  Flow(const Services& services, Spec spec, std::function<void(const Error&)> on_failure);
  ~Flow() { Stop(); }

  // Asks it to commit the batch in hand and end. Stop() also waits for that.
  void RequestStop();
  void Stop();

  // Returns when everything before `ends` is committed. Throws whatever stands in the way.
  void LoadUpTo(const kafka::Offsets& ends);

  // The outage that it is waiting out, if any.
  std::optional<Error> trouble() const;

 private:
  struct Requests {
    bool stop = false;
    kafka::Offsets ends;  // Of the LoadUpTo calls that are waiting.
  };
  struct Run;

  void Supervise();
  void Attempt();
  bool Turn(Run& run, Crew& crew);
  void Commit(Run& run, Crew& crew);
  bool Probe(Run& run, const Crew& crew);
  void CheckProgress(Run& run, const kafka::Offsets& latest) const;
  void Publish(Run& run);
  void SetTrouble(const std::optional<Error>& error);
  void Notify();
  Requests WaitUntil(SteadyClock::time_point time);

  Services services_;
  Spec spec_;
  std::function<void(const Error&)> on_failure_;
  // Only the flow's thread uses these.
  Millis backoff_{0};
  bool failure_is_recorded_ = false;  // As the failed job of a batch.
  bool group_refused_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool notified_ = false;
  bool ended_ = false;
  Requests requests_;
  std::optional<Position> committed_;
  std::optional<Error> trouble_;

  std::once_flag joined_;
  std::thread thread_;
};

}  // namespace lakepipe::flow
