#include "commands/peers.h"

#include <unistd.h>

#include <array>

#include "base/ids.h"
#include "base/log.h"

namespace lakepipe::commands {
namespace {

constexpr Millis kBeatInterval{1000};

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

Peers::Peers(Database& state, const ServiceSettings& settings)
    : own_id_(ReplaceAll(NewUuid(), "-", "").substr(0, 12)),
      self_{.id = own_id_,
            .host = HostName(),
            .version = LAKEPIPE_VERSION,
            .started_ms = NowMillis(),
            .clusters = settings.clusters} {
  if (state.is_shared()) nodes_.emplace(state);
}

bool Peers::Serves(const std::string& cluster) const { return self_.Serves(cluster); }

void Peers::SetAddress(const std::string& address) {
  const std::scoped_lock lock(mutex_);
  self_.address = address;
  next_beat_ = {};
}

std::vector<store::Node> Peers::All() {
  std::vector<store::Node> all = nodes_ ? nodes_->OtherThan(own_id_) : std::vector<store::Node>();
  const std::scoped_lock lock(mutex_);
  all.insert(all.begin(), self_)->seen_ms = NowMillis();
  return all;
}

std::optional<Error> Peers::WhyUnserved(const std::string& cluster) {
  if (Serves(cluster) ||
      std::ranges::any_of(All(), [&](const store::Node& node) { return node.Serves(cluster); }))
    return std::nullopt;
  return Error(kInvalid, "no node serves the virtual cluster {}", cluster)
      .Hint("Start one with --vclusters {}", cluster);
}

void Peers::PutSelf() {
  self_.seen_ms = NowMillis();
  if (nodes_ && !has_left_ && nodes_->Put(self_)) published_.clear();
}

void Peers::Add(const store::Wish& wish) {
  const std::scoped_lock lock(mutex_);
  self_.wishes.push_back(wish);
  try {
    PutSelf();
  } catch (...) {
    self_.wishes.pop_back();
    throw;
  }
}

void Peers::Remove(const store::Wish& wish) noexcept try {
  const std::scoped_lock lock(mutex_);
  self_.wishes.erase(std::ranges::find(self_.wishes, wish));
  PutSelf();
} catch (...) {
  LogWarning("the other nodes will hear later that a statement has ended: " + CurrentError().message());
}

std::vector<store::Wish> Peers::Wishes() {
  std::vector<store::Wish> wishes;
  for (const store::Node& node : All()) wishes.insert(wishes.end(), node.wishes.begin(), node.wishes.end());
  return wishes;
}

store::Wish Peers::WishFor(const std::string& flow) {
  store::Wish all{flow};
  for (const store::Wish& wish : Wishes()) {
    if (wish.flow != flow) continue;
    all.halts |= wish.halts;
    all.resumes |= wish.resumes;
    for (const auto& [partition, end] : wish.ends) all.ends[partition] = std::max(all.ends[partition], end);
  }
  return all;
}

std::map<std::string, flow::Report> Peers::ReportsOf(const std::string& flow) {
  std::map<std::string, flow::Report> reports;
  if (!nodes_) return reports;
  for (const auto& [node, text] : nodes_->ReportsOf(flow, own_id_))
    reports[node] = flow::Report::Decode(text);
  return reports;
}

void Peers::Publish(std::map<std::string, store::Load> loads,
                    const std::map<std::string, flow::Report>& reports) {
  const std::scoped_lock lock(mutex_);
  const bool beats = SteadyClock::now() >= next_beat_;
  if (beats) {
    self_.loads = std::move(loads);
    PutSelf();
    next_beat_ = SteadyClock::now() + kBeatInterval;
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

void Peers::Leave() noexcept try {
  const std::scoped_lock lock(mutex_);
  has_left_ = true;
  nodes_->Remove(own_id_);
} catch (...) {
  LogWarning("cannot tell the other nodes that this one has left: " + CurrentError().message());
}

}  // namespace lakepipe::commands
