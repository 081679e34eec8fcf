#include "control/node_registry.h"

#include <unistd.h>

#include <array>

#include "base/ids.h"
#include "base/log.h"

namespace lakepipe::control {
namespace {

constexpr Millis kAliveInterval{1000};
constexpr Millis kCutOffAfter{8000};

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

NodeRegistry::NodeRegistry(std::unique_ptr<store::Nodes> nodes, Strings virtual_clusters)
    : nodes_(std::move(nodes)),
      own_id_(ReplaceAll(NewUuid(), "-", "").substr(0, 12)),
      self_{.id = own_id_,
            .host = HostName(),
            .version = LAKEPIPE_VERSION,
            .started_ms = NowMillis(),
            .virtual_clusters = std::move(virtual_clusters)} {}

bool NodeRegistry::Serves(const std::string& virtual_cluster) const { return self_.Serves(virtual_cluster); }

void NodeRegistry::SetAddress(const std::string& address) {
  const std::scoped_lock lock(mutex_);
  self_.address = address;
  next_beat_ = {};
}

std::vector<store::Node> NodeRegistry::All() {
  std::vector<store::Node> all = nodes_ ? nodes_->OtherThan(own_id_) : std::vector<store::Node>();
  const std::scoped_lock lock(mutex_);
  all.insert(all.begin(), self_)->seen_ms = NowMillis();
  return all;
}

std::optional<Error> NodeRegistry::WhyUnserved(const std::string& virtual_cluster) {
  if (Serves(virtual_cluster) ||
      std::ranges::any_of(All(), [&](const store::Node& node) { return node.Serves(virtual_cluster); }))
    return std::nullopt;
  return Error(kInvalid, "no node serves the virtual cluster {}", virtual_cluster)
      .Hint("Start one with --vclusters {}", virtual_cluster);
}

void NodeRegistry::PutSelf() {
  self_.seen_ms = NowMillis();
  if (nodes_ && !has_left_ && nodes_->Put(self_)) published_.clear();
}

void NodeRegistry::Add(const store::FlowRequest& request) {
  const std::scoped_lock lock(mutex_);
  self_.requests.push_back(request);
  try {
    PutSelf();
  } catch (...) {
    self_.requests.pop_back();
    throw;
  }
}

void NodeRegistry::Remove(const store::FlowRequest& request) noexcept try {
  const std::scoped_lock lock(mutex_);
  self_.requests.erase(std::ranges::find(self_.requests, request));
  PutSelf();
} catch (...) {
  LogWarning("the other nodes will hear later that a statement has ended: " + CurrentError().message());
}

std::vector<store::FlowRequest> NodeRegistry::Requests() {
  std::vector<store::FlowRequest> requests;
  for (const store::Node& node : All())
    requests.insert(requests.end(), node.requests.begin(), node.requests.end());
  return requests;
}

store::FlowRequest NodeRegistry::RequestFor(const std::string& flow) {
  store::FlowRequest all{flow};
  for (const store::FlowRequest& request : Requests()) {
    if (request.flow != flow) continue;
    all.halts |= request.halts;
    all.resumes |= request.resumes;
    for (const auto& [partition, end] : request.commit_up_to)
      all.commit_up_to[partition] = std::max(all.commit_up_to[partition], end);
  }
  return all;
}

std::map<std::string, flow::Report> NodeRegistry::ReportsOf(const std::string& flow) {
  std::map<std::string, flow::Report> reports;
  if (!nodes_) return reports;
  for (const auto& [node, text] : nodes_->ReportsOf(flow, own_id_))
    reports[node] = flow::Report::Decode(text);
  return reports;
}

void NodeRegistry::Publish(std::map<std::string, store::PoolLoad> loads,
                           const std::map<std::string, flow::Report>& reports) {
  const std::scoped_lock lock(mutex_);
  const bool beats = SteadyClock::now() >= next_beat_;
  if (beats) {
    self_.loads = std::move(loads);
    PutSelf();
    next_beat_ = SteadyClock::now() + kAliveInterval;
  }
  std::map<std::string, std::string> changes;
  std::map<std::string, Published> now;
  for (const auto& [flow, before] : published_) {
    if (!reports.contains(flow)) changes[flow] = "";
  }
  for (const auto& [flow, report] : reports) {
    flow::Report steady = report;
    steady.meter.memory_bytes = 0;
    Published& one = now[flow] = {steady.Encode(), report.meter.memory_bytes};
    const Published& before = published_[flow];
    if (one.text != before.text || (beats && one.memory_bytes != before.memory_bytes)) {
      changes[flow] = report.Encode();
    } else {
      one = before;
    }
  }
  // A write that fails may have landed, so each of these is written again, whatever it then is.
  for (const auto& [flow, text] : changes) published_[flow] = {};
  nodes_->PutReports(own_id_, changes);
  published_ = std::move(now);
}

void NodeRegistry::NoteBeat(const std::optional<Error>& failure) {
  const std::scoped_lock lock(trouble_mutex_);
  if (failure && !trouble_) LogWarning("waiting for the cluster's state: " + failure->message());
  if (!failure && trouble_) LogInfo("the cluster's state is back");
  trouble_ = failure;
  if (!failure) last_good_beat_ = SteadyClock::now();
}

std::optional<Error> NodeRegistry::trouble() const {
  const std::scoped_lock lock(trouble_mutex_);
  return trouble_;
}

std::optional<Error> NodeRegistry::WhyCutOff() const {
  const std::scoped_lock lock(trouble_mutex_);
  return SteadyClock::now() - last_good_beat_ > kCutOffAfter ? trouble_ : std::nullopt;
}

void NodeRegistry::Leave() noexcept try {
  const std::scoped_lock lock(mutex_);
  has_left_ = true;
  nodes_->Remove(own_id_);
} catch (...) {
  LogWarning("cannot tell the other nodes that this one has left: " + CurrentError().message());
}

}  // namespace lakepipe::control
