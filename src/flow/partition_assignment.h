#pragma once

#include "flow/position/position.h"
#include "flow/spec.h"

namespace lakepipe::flow {

// The partitions of a flow that this node loads: all of them, unless it is in a cluster.
//
// There, a consumer group says which to take, but it cannot stop a node that it has given up on. So a node
// first claims its partitions in the table, which ends the last owner's claim, and each commit checks the
// claim. Not thread-safe.
class PartitionAssignment {
 public:
  // `on_change` is called from another thread when is_outdated() may have become true.
  PartitionAssignment(const Spec& spec, std::function<void()> on_change)
      : spec_(spec), on_change_(std::move(on_change)) {}

  // Takes in what the group has decided, and lets go of what it wants back. No batch may be in hand.
  void Follow();
  // Claims what the group has given, if need be, and updates `position`. Throws if the group keeps it out.
  void ClaimIn(const iceberg::Table& target, Position& position);
  void Leave();
  // Notes how an attempt ended. A node that cannot use the table for long leaves its partitions to the
  // others, and Follow() then throws until it can again. Returns whether it has left.
  bool NoteEnd(const std::optional<Error>& error, bool has_succeeded);

  // Follow() is due.
  bool is_outdated();
  // The group has answered, and what it gave, if anything, is claimed.
  bool is_settled() const {
    return !spec_.node_group || claim_ || (held_.partitions && held_.partitions->empty());
  }
  std::optional<Claim> claim() const { return claim_; }
  // Without the partitions of other nodes.
  kafka::Offsets OwnPart(kafka::Offsets offsets) const;
  // Throws kFenced if `position` shows that the claim has ended.
  void RequireClaim(const Position& position) const;

 private:
  void TakeAllOrNone();
  void RequireUsableTable() const;

  const Spec& spec_;
  std::function<void()> on_change_;
  std::unique_ptr<kafka::Membership> membership_;
  kafka::Membership::Assignment held_;
  Deadline decision_deadline_{Millis(0)};  // With a group that has not decided.
  std::optional<Claim> claim_;
  std::optional<Deadline> leave_at_;  // While the table is out of reach.
};

}  // namespace lakepipe::flow
