#include "flow/flow.h"

#include "flow/attempt.h"

namespace lakepipe::flow {
namespace {

constexpr Millis kFirstBackoff{200};
constexpr Millis kLongestBackoff{5000};
// For a batch that was due already.
constexpr Millis kOverdueCut{2000};

}  // namespace

Flow::Flow(const Services& services, Spec spec, std::function<void()> on_end)
    : memory_(&services.memory),
      services_{services.engine, memory_,        services.dead_letters,
                services.jobs,   services.slots, services.keys},
      spec_(std::move(spec)),
      thread_([this, on_end = std::move(on_end)] {
        const Event end = RunAttempts();
        assignment_.Leave();
        reporter_.Apply(end);
        on_end();
      }) {}

// The state comes first, so that the thread never ends in one that does not allow it.
void Flow::RequestStop() {
  reporter_.Apply(Event::kStop);
  inbox_.RequestStop(StopRequest::kAfterCommit);
}

void Flow::RequestStopAtOnce() {
  reporter_.Apply(Event::kStopAtOnce);
  inbox_.RequestStop(StopRequest::kAtOnce);
}

void Flow::Stop() {
  RequestStop();
  const std::scoped_lock lock(join_mutex_);
  if (thread_.joinable()) thread_.join();
}

Report Flow::report() const {
  Report report = reporter_.report();
  report.meter.memory_bytes = memory_.used();
  return report;
}

Event Flow::RunAttempts() {
  inbox_.DelayStart(Millis(std::max<int64_t>(spec_.start_at_ms - NowMillis(), 0)));
  Millis backoff{0};
  Millis first_cut = spec_.interval;
  // The batch in hand is read again after a change of schema, even if a stop has come meanwhile.
  bool must_repeat = false;
  while (must_repeat || (!inbox_.has_stop() && IsActive(reporter_.report().state))) {
    std::optional<Attempt> attempt;
    std::optional<Error> error;
    try {
      assignment_.Follow();
      attempt.emplace(Attempt::Parts{services_, spec_, inbox_, reporter_, assignment_});
      attempt->Run(first_cut);
    } catch (...) {
      error = CurrentError();
    }
    const bool has_succeeded = attempt && attempt->has_succeeded();
    if (has_succeeded) backoff = {};
    if (assignment_.NoteEnd(error, has_succeeded)) reporter_.SetWorkers(0, {});
    must_repeat = error && error->code() == kSchemaChanged;
    first_cut = must_repeat ? std::min(spec_.interval, kOverdueCut) : spec_.interval;
    if (must_repeat) continue;
    if (error) {
      reporter_.SetTrouble(*error);
      if (!error->is_transient()) return Event::kFailure;
      backoff = std::clamp(backoff * 2, kFirstBackoff, kLongestBackoff);
    }
    if (IsActive(reporter_.report().state)) inbox_.BackOff(backoff);
  }
  return Event::kWorkersDown;
}

}  // namespace lakepipe::flow
