#include "commands/heartbeat.h"

#include "base/log.h"
#include "commands/context.h"

namespace lakepipe::commands {
namespace {

constexpr Millis kInterval{250};
constexpr Millis kTidyingInterval{5000};
constexpr Millis kLastingTrouble{8000};

}  // namespace

void Heartbeat::Start() {
  if (!context_.peers.is_cluster()) return;
  next_tidying_ = SteadyClock::now() + kTidyingInterval;
  context_.peers.Publish({}, {});
  thread_ = std::thread(&Heartbeat::Work, this);
}

void Heartbeat::Close() {
  std::unique_lock lock(mutex_);
  if (std::exchange(closed_, true) || !thread_.joinable()) return;
  closing_.notify_all();
  lock.unlock();
  thread_.join();
  fences_.clear();
  context_.peers.Leave();
}

std::optional<Error> Heartbeat::trouble() const {
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

std::optional<Error> Heartbeat::lasting_trouble() const {
  const std::scoped_lock lock(mutex_);
  return SteadyClock::now() - last_beat_ > kLastingTrouble ? trouble_ : std::nullopt;
}

void Heartbeat::Work() {
  while (true) {
    std::optional<Error> error;
    try {
      Beat();
    } catch (...) {
      error = CurrentError();
      // After an outage every node looks gone, until it has had time to speak.
      next_tidying_ = SteadyClock::now() + store::Nodes::kGoneAfter;
    }
    std::unique_lock lock(mutex_);
    if (error && !trouble_) LogWarning("waiting for the cluster's state: " + error->message());
    if (!error && trouble_) LogInfo("the cluster's state is back");
    trouble_ = error;
    if (!error) last_beat_ = SteadyClock::now();
    if (closing_.wait_for(lock, kInterval, [&] { return closed_; })) return;
  }
}

void Heartbeat::Beat() {
  context_.peers.Publish(context_.pools.Loads(), context_.runner.OwnReports());
  FollowDefinitions();
  FollowWishes();
  CompleteStops();
  if (SteadyClock::now() < next_tidying_) return;
  next_tidying_ = SteadyClock::now() + kTidyingInterval;
  Strings alive;
  for (const store::Node& node : context_.peers.All()) alive.push_back(node.id);
  context_.jobs.Tidy(alive);
  context_.peers.Prune();
}

void Heartbeat::FollowDefinitions() {
  std::string fingerprint = context_.definitions.Fingerprint();
  if (fingerprint == fingerprint_) return;
  context_.pools.Refresh();
  std::map<std::string, FlowPlan> plans;
  for (FlowPlan& plan : AllPlans(context_)) {
    const auto before = plans_.extract(plan.id);
    if (!before || before.mapped().version != plan.version) context_.runner.SyncLater(plan.id);
    plans[plan.id] = plan;
  }
  for (const auto& [dropped, plan] : plans_) context_.runner.SyncLater(dropped);
  // One may have been created and dropped between two beats, and seen only by the runner.
  for (const auto& [id, report] : context_.runner.OwnReports()) {
    if (!plans.contains(id)) context_.runner.SyncLater(id);
  }
  plans_ = std::move(plans);
  fingerprint_ = std::move(fingerprint);
}

void Heartbeat::FollowWishes() {
  for (const store::Wish& wish : context_.peers.Wishes()) context_.runner.SyncLater(wish.flow);
  context_.runner.SyncWishedFor();
}

// Any node may do it, so a stop does not depend on the one that was asked for it.
void Heartbeat::CompleteStops() {
  std::erase_if(fences_, [](const auto& fence) {
    return fence.second.wait_for(Millis(0)) == std::future_status::ready;
  });
  for (const auto& [id, plan] : plans_) {
    if (!plan.is_stopping || fences_.contains(id) || context_.runner.ReportOf(id)) continue;
    // A catalog may take its time. If the state cannot be reached, a later beat tries again.
    fences_[id] = std::async(std::launch::async, [this, id] {
      const auto now = FindPlan(context_, id);
      if (!now || !now->is_stopping) return;
      context_.runner.Fence(*now);
      RecordStop(context_, *now);
    });
  }
}

}  // namespace lakepipe::commands
