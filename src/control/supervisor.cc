#include "control/supervisor.h"

#include "base/cancellation.h"
#include "base/log.h"
#include "flow/flow.h"
#include "flow/letters/dead_letters.h"
#include "flow/position/lineage.h"
#include "flow/position/position_commit.h"
#include "planning/spelling.h"
#include "store/table_properties.h"

namespace lakepipe::control {
namespace {

constexpr Millis kRetryInterval{1000};
constexpr Millis kHaltPollInterval{50};

}  // namespace

struct Supervisor::Entry {
  store::Flow definition;
  std::string revision = store::RevisionOf(definition);
  std::atomic<bool> has_ended = false;
  std::optional<flow::Flow> flow;

  flow::Report ActiveReport() const {
    using enum flow::State;
    flow::Report report = flow->report();
    if (report.state == kStopped) report.state = kCheckpointStopping;
    if (report.state == kFailed) report.state = kRecovering;
    if (report.state == kFinished) report.state = kRunning;
    return report;
  }
};

Supervisor::HeldRequest::HeldRequest(Supervisor& supervisor, store::FlowRequest request)
    : supervisor_(supervisor), request_(std::move(request)) {
  supervisor_.nodes_.Add(request_);
  supervisor_.Sync(request_.flow);
}

Supervisor::HeldRequest::~HeldRequest() {
  supervisor_.nodes_.Remove(request_);
  supervisor_.Sync(request_.flow);
}

Supervisor::Halt::Halt(Supervisor& supervisor, const std::string& id)
    : request_(supervisor, {.flow = id, .halts = true}) {
  if (const auto entry = supervisor.Find(id)) entry->flow->Stop();
  supervisor.SyncOrThrow(id);
  while (!supervisor.nodes_.ReportsOf(id).empty()) {
    Cancellation::Check();
    std::this_thread::sleep_for(kHaltPollInterval);
  }
  if (const auto flow = supervisor.definitions_.FindById<store::Flow>(id)) supervisor.Fence(*flow);
}

void Supervisor::Start() {
  for (const store::Flow& flow : definitions_.List<store::Flow>()) {
    // Another server's catalog must not hold up the start, so those letters wait for maintenance.
    if (!flow.should_run() && flow.target.table.name.catalog.empty()) DeliverLetters(flow);
    Sync(flow.id);
  }
  thread_ = std::thread(&Supervisor::Work, this);
}

void Supervisor::Close() {
  std::unique_lock sync_lock(sync_mutex_);
  std::unique_lock lock(mutex_);
  if (closed_.exchange(true)) return;
  changed_.notify_all();
  const auto flows = flows_;
  lock.unlock();
  sync_lock.unlock();
  for (const auto& [id, entry] : flows) entry->flow->RequestStop();
  for (const auto& [id, entry] : flows) {
    entry->flow->Stop();
    Sync(id);
  }
  if (thread_.joinable()) thread_.join();
}

void Supervisor::Work() {
  std::string last_warning;
  for (std::unique_lock lock(mutex_); !closed_;) {
    changed_.wait(lock, [&] { return closed_ || !due_.empty(); });
    std::set<std::string> failed;
    for (const std::string& id : std::exchange(due_, {})) {
      lock.unlock();
      try {
        SyncOrThrow(id);
      } catch (...) {
        const std::string warning = "cannot start or stop a flow yet: " + CurrentError().message();
        if (failed.empty() && std::exchange(last_warning, warning) != warning) LogWarning(warning);
        failed.insert(id);
      }
      lock.lock();
    }
    if (failed.empty()) continue;
    due_.merge(failed);
    changed_.wait_for(lock, kRetryInterval, [&] { return closed_.load(); });
  }
}

void Supervisor::SyncLater(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  due_.insert(id);
  changed_.notify_all();
}

void Supervisor::SyncRequested() {
  const std::scoped_lock lock(mutex_);
  if (requested_.empty()) return;
  due_.merge(std::exchange(requested_, {}));
  changed_.notify_all();
}

void Supervisor::Sync(const std::string& id) noexcept try { SyncOrThrow(id); } catch (...) {
  SyncLater(id);
}

std::shared_ptr<Supervisor::Entry> Supervisor::Find(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  return flows_.contains(id) ? flows_[id] : nullptr;
}

bool Supervisor::IsWanted(const std::optional<store::Flow>& flow, const store::FlowRequest& request) const {
  if (!flow || closed_ || request.halts || !nodes_.Serves(flow->policy.virtual_cluster)) return false;
  return flow->should_run() || (request.resumes && !flow->has_ended());
}

void Supervisor::SyncOrThrow(const std::string& id) {
  const std::scoped_lock sync_lock(sync_mutex_);
  if (const auto ended = Find(id); ended && ended->has_ended) Retire(*ended);
  if (closed_) return;

  const auto flow = definitions_.FindById<store::Flow>(id);
  const store::FlowRequest request = nodes_.RequestFor(id);
  if (nodes_.is_in_cluster() && (request.halts || request.resumes)) {
    const std::scoped_lock lock(mutex_);
    requested_.insert(id);
  }
  if (!flow) planner_.on_dropped(id);

  const bool is_wanted = IsWanted(flow, request);
  if (is_wanted && !Find(id)) Launch(*flow);
  const auto entry = Find(id);
  if (!entry) return;
  if (is_wanted && store::RevisionOf(*flow) == entry->revision) {
    if (!request.commit_up_to.empty()) entry->flow->RequestCommit(request.commit_up_to);
  } else if (flow && flow->desired == store::DesiredState::kStoppedAtOnce) {
    entry->flow->RequestStopAtOnce();
  } else {
    entry->flow->RequestStop();
  }
}

void Supervisor::Retire(Entry& entry) {
  const flow::Report last = entry.flow->report();
  if (last.state == flow::State::kFailed) RecordEnd(entry.definition, last.trouble);
  if (last.state == flow::State::kFinished) RecordEnd(entry.definition, std::nullopt);
  entry.flow->Stop();
  const std::scoped_lock lock(mutex_);
  flows_.erase(entry.definition.id);
}

void Supervisor::Launch(const store::Flow& flow) {
  flow::Spec spec;
  try {
    spec = planner_.spec_of(flow);
    spec.pool = pools_.Named(flow.policy.virtual_cluster);
  } catch (const Error& error) {
    // If others run it, the fault is this node's, such as a secret that it was not given.
    if (error.is_transient() || !nodes_.ReportsOf(flow.id).empty()) throw;
    return RecordEnd(flow, error);
  }
  if (nodes_.is_in_cluster()) spec.node_group = NodeGroupOf(flow);
  const auto entry = std::make_shared<Entry>(flow);
  entry->flow.emplace(services_, std::move(spec), [this, own = entry.get()] {
    own->has_ended = true;
    SyncLater(own->definition.id);
  });
  const std::scoped_lock lock(mutex_);
  flows_[flow.id] = entry;
}

flow::NodeGroup Supervisor::NodeGroupOf(const store::Flow& flow) {
  const auto is_wanted = [this, id = flow.id, revision = store::RevisionOf(flow)] {
    const store::FlowRequest request = nodes_.RequestFor(id);
    const auto now = definitions_.FindById<store::Flow>(id);
    return IsWanted(now, request) && store::RevisionOf(*now) == revision;
  };
  std::string group = "lakepipe.nodes." + flow.id;
  const std::string restore_id =
      services_.dead_letters.letters().table().metadata->Property(store::kRestoreIdProperty);
  if (!restore_id.empty()) group += "." + restore_id;
  return {std::move(group), is_wanted, [this] { return nodes_.WhyCutOff(); }};
}

// Without a failure, it has finished. A definition that has been replaced meanwhile is left alone.
void Supervisor::RecordEnd(const store::Flow& flow, const std::optional<Error>& failure) {
  store::Outcome outcome{store::Outcome::Kind::kFinished};
  if (failure) {
    outcome = {store::Outcome::Kind::kFailed,
               fmt::format("{}. {}", failure->Describe(), planning::WayOut(flow, *failure)),
               std::string(CodeName(failure->code()))};
  }
  definitions_.Amend(flow.id, [&](store::Flow& stored) {
    if (stored.has_ended() || store::RevisionOf(stored) != store::RevisionOf(flow)) return false;
    stored.outcome = outcome;
    return true;
  });
}

void Supervisor::Fence(const store::Flow& flow) try {
  // Even if nobody has a claim, since one may be on its way.
  if (nodes_.is_in_cluster()) flow::FenceOthers(planner_.target_of(flow), flow.position_key);
} catch (const Error& error) {
  // Without a table or a position nobody can commit. In an outage the position's own check still holds.
  if (error.code() != kNotFound && error.code() != kDataLoss)
    LogWarning(fmt::format("cannot end the nodes' claims on {}: {}", flow.name.ToString(), error.message()));
}

void Supervisor::DeliverLetters(const store::Flow& flow) try {
  const iceberg::Table table = planner_.target_of(flow);
  if (const auto position = flow::ReadPosition(table, flow.position_key))
    services_.dead_letters.Deliver(table, flow.position_key, *position);
} catch (const Error& error) {
  // The letters stay named in the position.
  if (error.code() != kNotFound)
    LogWarning(fmt::format("dead letters of {}: {}", flow.target.table.name.ToString(), error.message()));
}

FlowStatus Supervisor::StatusOf(const store::Flow& flow) {
  using enum flow::State;
  // In this order, since a flow is reported until the definition shows how it ended.
  const auto report = ReportOf(flow.id);
  const auto stored = definitions_.FindById<store::Flow>(flow.id);
  const store::Flow& now = stored ? *stored : flow;
  if (now.has_ended()) return {now.has_failed() ? kFailed : kFinished, now.outcome.failure};

  FlowStatus status{report ? report->state : stored ? kScheduling : kCreated};
  if (now.desired != store::DesiredState::kRunning) {
    if (!report && !now.is_stopping) return {kStopped};
    status.state = now.desired == store::DesiredState::kStoppedAtOnce ? kStopping : kCheckpointStopping;
  }
  if (const auto trouble = report ? report->trouble : nodes_.WhyUnserved(now.policy.virtual_cluster))
    status.error = trouble->Describe();
  if (report) status.workers = report->workers;
  return status;
}

std::map<std::string, flow::Report> Supervisor::ReportsOf(const std::string& id) {
  auto reports = nodes_.ReportsOf(id);
  if (const auto entry = Find(id)) reports[nodes_.own_id()] = entry->ActiveReport();
  return reports;
}

std::optional<flow::Report> Supervisor::ReportOf(const std::string& id) {
  std::optional<flow::Report> all;
  for (const auto& [node, report] : ReportsOf(id)) {
    if (all) {
      all->Merge(report);
    } else {
      all = report;
    }
  }
  return all;
}

std::map<std::string, flow::Report> Supervisor::OwnReports() {
  std::map<std::string, flow::Report> reports;
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, entry] : flows_) reports[id] = entry->ActiveReport();
  return reports;
}

}  // namespace lakepipe::control
