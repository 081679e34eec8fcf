#include "statements/core/halts.h"

#include "planning/table_change.h"

namespace lakepipe::statements {

TableHalt::TableHalt(Invocation& call, const iceberg::Table& table) {
  for (const store::Flow& flow : call.context.definitions.List<store::Flow>()) {
    if (planning::Writes(flow, table) || planning::Reads(call.environment, flow, table))
      halts_.emplace_back(call.context.supervisor, flow.id);
  }
}

}  // namespace lakepipe::statements
