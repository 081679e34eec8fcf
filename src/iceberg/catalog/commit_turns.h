#pragma once

#include <memory>
#include <string>

namespace lakepipe::iceberg {

// A catalog that can also make other servers' writers wait for their turn. Rivals waste each other's
// attempts, so without turns a table takes fewer commits the more there are. Nothing but speed depends on a
// turn.
class CommitTurns {
 public:
  virtual ~CommitTurns() = default;

  // The turn lasts as long as the result. After a long wait it returns without one.
  virtual std::shared_ptr<void> AwaitTurn(const std::string& table_uuid) = 0;
};

}  // namespace lakepipe::iceberg
