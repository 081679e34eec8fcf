#pragma once

#include "flow/spec.h"
#include "planning/core/connector_options.h"
#include "planning/core/environment.h"

// Iceberg sinks: CREATE TABLE ... WITH (connector = 'iceberg').
namespace lakepipe::planning {

// Checks the options, and fills in which table the sink stands for.
void CheckSink(const Environment& environment, store::Connector& sink, const ConnectorOptions& options);

iceberg::Catalog& CatalogOf(const Environment& environment, const store::Connector& sink);
// Whether the table's own name leads to the sink.
bool HidesItsTable(const store::Connector& sink);
std::optional<iceberg::Table> FindSinkTable(const Environment& environment, const store::Connector& sink);
// Whether its table gains the columns that its flows bring.
bool Evolves(const store::Connector& sink);
void ApplyRollingPolicy(const ConnectorOptions& options, flow::Spec& spec);

}  // namespace lakepipe::planning
