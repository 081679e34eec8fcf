#pragma once

#include "base/memory_budget.h"
#include "fake_broker.h"
#include "iceberg/catalog/catalog.h"
#include "query/compile.h"

namespace lakepipe::simulation {

struct Node;

// A flow into a keyed table, and what that must come to.
class KeyedLoad {
 public:
  enum Rule { kLastWins, kBySequence, kKeepFirst, kRules };

  iceberg::TableDefinition Target() const;
  query::Plan Compile(const iceberg::Table& target, bool replay) const;
  void Produce(FakeBroker& broker);
  // Fails the run unless each key has the row and the open dead letters that its changes leave.
  void CheckOutcome(Node& node) const;

 private:
  struct Change {
    int32_t partition = 0;
    int64_t offset = 0;
    int32_t id = 0;  // It is the sequence too.
    std::string fate;
  };

  const Change* Winner(const std::vector<Change>& changes,
                       const std::function<bool(const Change&)>& is_open) const;

  Rule rule_ = static_cast<Rule>(Random(kRules));
  std::map<int32_t, std::vector<Change>> changes_;  // By key, oldest first.
  int32_t count_ = 0;
};

// Moves every row to another place, as Spark's compaction does. Throws kFenced if rows go meanwhile.
void RewriteAsStranger(const iceberg::Table& table, MemoryBudget& memory);

}  // namespace lakepipe::simulation
