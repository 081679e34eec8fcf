#include "flow/position/letter_state.h"

#include <algorithm>

namespace lakepipe::flow {

void LetterState::AddCommit(const std::string& owner, iceberg::SequenceNumber sequence_number) {
  if (commits.empty() || commits.back().is_sealed || commits.back().owner != owner)
    commits.push_back({owner, sequence_number});
  commits.back().last = sequence_number;
}

bool LetterState::HasCommit(std::string_view owner, iceberg::SequenceNumber sequence_number) const {
  return std::ranges::any_of(commits, [&](const CommitRun& run) {
    return sequence_number >= run.first && sequence_number <= run.last && run.owner == owner;
  });
}

void LetterState::Seal() {
  if (!commits.empty()) commits.back().is_sealed = true;
}

}  // namespace lakepipe::flow
