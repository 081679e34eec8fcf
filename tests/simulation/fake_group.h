#pragma once

#include <list>

#include "faults.h"
#include "kafka/broker.h"

namespace lakepipe::simulation {

// A consumer group. Like Kafka's it takes all partitions back before it deals them again. It gives up on a
// member without warning, and that member finds out late.
class FakeGroup {
 public:
  explicit FakeGroup(std::function<int32_t()> partitions) : partitions_(std::move(partitions)) {}

  std::unique_ptr<kafka::Membership> Join(std::function<void()> on_change) {
    return std::make_unique<Member>(*this, std::move(on_change));
  }

  void Rebalance() {
    for (Member* member : members_) {
      if (!member->assignment.partitions || member->assignment.is_revoked) continue;
      if (CurrentProcess() != nullptr && Chance(300)) {
        member->out_until = SteadyClock::now() + Millis(Random(3000));
        ++tally["members given up on"];
      } else if (!member->out_until) {
        member->Revoke();
      }
    }
    Deal();
  }

 private:
  struct Member final : kafka::Membership {
    Member(FakeGroup& joined, std::function<void()> notify) : group(joined), on_change(std::move(notify)) {
      group.members_.push_back(this);
      group.Rebalance();
    }
    ~Member() override {
      group.members_.remove(this);
      group.Rebalance();
    }

    const Assignment& Poll() override {
      if (out_until && SteadyClock::now() >= *out_until && !assignment.is_revoked) Revoke();
      return assignment;
    }
    void Release() override {
      assignment = {assignment.number + 1};
      std::exchange(out_until, std::nullopt) ? group.Rebalance() : group.Deal();
    }
    void Revoke() {
      assignment = {assignment.number + 1, assignment.partitions, true};
      on_change();
    }

    FakeGroup& group;
    std::function<void()> on_change;
    Assignment assignment;
    std::optional<SteadyClock::time_point> out_until;
  };

  void Deal() {
    std::vector<Member*> present;
    for (Member* member : members_) {
      if (member->out_until) continue;
      if (member->assignment.partitions) return;
      present.push_back(member);
    }
    if (present.empty()) return;
    for (Member* member : present) member->assignment = {member->assignment.number + 1, std::set<int32_t>()};
    for (int32_t partition = 0; partition < partitions_(); ++partition)
      present[Random(std::ssize(present))]->assignment.partitions->insert(partition);
    for (Member* member : present) member->on_change();
    ++tally["rebalances"];
  }

  std::function<int32_t()> partitions_;
  std::list<Member*> members_;
};

}  // namespace lakepipe::simulation
