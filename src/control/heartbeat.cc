#include "control/heartbeat.h"

#include "base/ids.h"
#include "base/log.h"

namespace lakepipe::control {
namespace {

constexpr Millis kBeatInterval{250};
constexpr Millis kTidyingInterval{5000};

std::string VersionOf(const store::Flow& flow) { return Digest(store::Definitions::Text(flow)); }

}  // namespace

void Heartbeat::Start() {
  if (!nodes_.is_in_cluster()) return;
  next_tidying_ = SteadyClock::now() + kTidyingInterval;
  nodes_.Publish({}, {});
  thread_ = std::thread(&Heartbeat::Work, this);
}

void Heartbeat::Close() {
  std::unique_lock lock(mutex_);
  if (std::exchange(closed_, true) || !thread_.joinable()) return;
  closing_.notify_all();
  lock.unlock();
  thread_.join();
  completions_.clear();
  nodes_.Leave();
}

void Heartbeat::Work() {
  while (true) {
    try {
      Beat();
      nodes_.NoteBeat(std::nullopt);
    } catch (...) {
      nodes_.NoteBeat(CurrentError());
      // After an outage every node looks gone, until it has had time to speak.
      next_tidying_ = SteadyClock::now() + store::Nodes::kGoneAfter;
    }
    std::unique_lock lock(mutex_);
    if (closing_.wait_for(lock, kBeatInterval, [&] { return closed_; })) return;
  }
}

void Heartbeat::Beat() {
  nodes_.Publish(pools_.Loads(), supervisor_.OwnReports());
  FollowDefinitions();
  FollowRequests();
  CompleteStops();
  if (SteadyClock::now() >= next_tidying_) ForgetGoneNodes();
}

void Heartbeat::FollowDefinitions() {
  std::string fingerprint = definitions_.Fingerprint();
  if (fingerprint == fingerprint_) return;
  pools_.Refresh();
  const std::vector<store::Flow> flows = definitions_.List<store::Flow>();
  std::map<std::string, std::string> before = std::exchange(versions_, {});
  stopping_.clear();
  for (const store::Flow& flow : flows) {
    versions_[flow.id] = VersionOf(flow);
    const auto known = before.extract(flow.id);
    if (!known || known.mapped() != versions_[flow.id]) supervisor_.SyncLater(flow.id);
    if (flow.is_stopping) stopping_.insert(flow.id);
  }
  for (const auto& [dropped, version] : before) supervisor_.SyncLater(dropped);
  // One may have been created and dropped between two beats, and seen only by the supervisor.
  for (const auto& [id, report] : supervisor_.OwnReports()) {
    if (!versions_.contains(id)) supervisor_.SyncLater(id);
  }
  fingerprint_ = std::move(fingerprint);
}

void Heartbeat::FollowRequests() {
  for (const store::FlowRequest& request : nodes_.Requests()) supervisor_.SyncLater(request.flow);
  supervisor_.SyncRequested();
}

// Any node may do it, so a stop does not depend on the one that was asked for it.
void Heartbeat::CompleteStops() {
  std::erase_if(completions_, [](const auto& entry) { return entry.second.is_over.load(); });
  for (const std::string& id : stopping_) {
    if (completions_.contains(id) || supervisor_.ReportOf(id)) continue;
    StopCompletion& completion = completions_[id];
    completion.thread = std::jthread([this, id, &completion] {
      CompleteStop(id);
      completion.is_over = true;
    });
  }
}

void Heartbeat::CompleteStop(const std::string& id) try {
  const auto flow = definitions_.FindById<store::Flow>(id);
  if (!flow || !flow->is_stopping) return;
  supervisor_.Fence(*flow);
  definitions_.Amend(id, [&](store::Flow& stored) {
    // It may have been started and stopped again since the fence.
    return VersionOf(stored) == VersionOf(*flow) && std::exchange(stored.is_stopping, false);
  });
} catch (...) {
  LogWarning("a stop will be completed later: " + CurrentError().message());
}

void Heartbeat::ForgetGoneNodes() {
  next_tidying_ = SteadyClock::now() + kTidyingInterval;
  Strings alive;
  for (const store::Node& node : nodes_.All()) alive.push_back(node.id);
  jobs_.Tidy(alive);
  nodes_.Prune();
}

}  // namespace lakepipe::control
