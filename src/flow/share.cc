#include "flow/share.h"

#include "base/limits.h"

namespace lakepipe::flow {

void Share::Follow() {
  if (!spec_.sharing) return;
  if (const auto reason = spec_.sharing->why_cut_off()) {
    // Nobody would see that its partitions stand still, so it gives them up.
    Leave();
    throw Error(*reason);
  }
  if (!membership_) {
    membership_ = spec_.broker->Join(spec_.sharing->group, spec_.topic, on_change_);
    patience_ = Deadline(limits::kKafkaStall);
  }
  if (membership_->Poll().is_revoked) membership_->Release();
  const kafka::Membership::Assignment& given = membership_->Poll();
  // Revoked again already: its number differs from the one held, so the next call lets go.
  if (given.is_revoked) {
    held_.partitions.reset();
    claim_.reset();
    return;
  }
  if (given.number != held_.number) {
    claim_.reset();
    patience_ = Deadline(limits::kKafkaStall);
  }
  held_ = given;
}

void Share::Claim(const iceberg::Table& target, Position& position) {
  if (!spec_.sharing) return;
  if (!held_.partitions && (!held_.problem.empty() || patience_.passed())) {
    throw Error(kKafkaUnavailable, "this node cannot join the group '{}': {}", spec_.sharing->group,
                held_.problem.empty() ? "no answer" : held_.problem)
        .Hint(
            "The nodes share partitions through it, so the Kafka user needs READ on groups with the prefix "
            "'lakepipe.'");
  }
  try {
    RequireClaim(position);
  } catch (const Error&) {
    // The group may have moved on without our knowing yet. Only a new answer gives the right to claim again.
    Leave();
    return Follow();
  }
  if (is_settled() || !held_.partitions) return;
  Position claimed;
  int64_t number = 0;
  try {
    iceberg::Append(target, {}, [&](const iceberg::Table& head, int64_t sequence_number) {
      claimed = RequirePosition(head, spec_.position_key);
      // Asked after `head` was read: a stop that this misses has yet to commit its fence, which ends the
      // claim.
      if (claimed.rolled_back || !spec_.sharing->is_wanted() || is_outdated())
        throw Error(kFenced, "the claim comes too late");
      number = sequence_number;
      for (const int32_t partition : *held_.partitions) claimed.claims[partition] = number;
      iceberg::Stamp stamp{{{"lakepipe.action", "claim"}}};
      WritePosition(stamp, spec_.position_key, claimed, sequence_number);
      return stamp;
    });
  } catch (const Error& error) {
    if (error.code() == kFenced) return;
    throw;
  }
  claim_ = number;
  position = std::move(claimed);
}

void Share::Leave() {
  membership_.reset();
  held_ = {};
  claim_.reset();
}

bool Share::is_outdated() { return membership_ && membership_->Poll().number != held_.number; }

kafka::Offsets Share::Own(kafka::Offsets offsets) const {
  if (spec_.sharing)
    std::erase_if(offsets,
                  [&](const auto& one) { return !claim_ || !held_.partitions->contains(one.first); });
  return offsets;
}

void Share::RequireClaim(const Position& position) const {
  if (!claim_) return;
  for (const int32_t partition : *held_.partitions) position.RequireClaim(partition, *claim_);
}

}  // namespace lakepipe::flow
