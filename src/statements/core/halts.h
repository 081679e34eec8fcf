#pragma once

#include <deque>

#include "statements/core/invocation.h"

namespace lakepipe::statements {

// While it lasts, the flows that write or read a table have committed their batches in hand, and stand still.
// They then go on with the table as it is.
class TableHalt {
 public:
  TableHalt(Invocation& call, const iceberg::Table& table);

 private:
  std::deque<control::Supervisor::Halt> halts_;
};

}  // namespace lakepipe::statements
