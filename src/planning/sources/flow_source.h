#pragma once

#include "planning/core/environment.h"
#include "store/flow.h"

// What a flow reads and runs, whichever way its definition names them.
namespace lakepipe::planning {

struct FlowTopic {
  std::string name;
  kafka::ClientSettings settings;  // With the group that gets the flow's offsets.
  bool has_end = false;
};

// These two throw kNotFound if its source table is gone.
FlowTopic TopicOf(const Environment& environment, const store::Flow& flow);
// Only for a flow that reads a source table.
store::Connector SourceTableOf(const Environment& environment, const store::Flow& flow);

// Kept between the flow's runs and the statements about it.
std::shared_ptr<kafka::Broker> BrokerOf(const Environment& environment, const store::Flow& flow);

// Its spans point into the stored text.
sql::QueryPointer QueryOf(const Environment& environment, const store::Flow& flow,
                          std::vector<ObjectName>* views = nullptr);

}  // namespace lakepipe::planning
