#pragma once

#include "planning/core/connector_options.h"
#include "planning/core/environment.h"

// The settings of a schema registry, in a source's spelling and in read_kafka's. Each gives null if no
// registry is named, and throws kInvalid for settings that do not go together.
namespace lakepipe::planning {

// Separated by commas.
inline constexpr std::string_view kRegistryOptions =
    "schema_registry.endpoint, schema_registry.api_key, schema_registry.api_secret, schema_registry.token, "
    "schema_registry.issuer_endpoint, schema_registry.client_id, schema_registry.client_secret, "
    "schema_registry.scope, schema_registry.logical_cluster, schema_registry.identity_pool_id";

std::shared_ptr<formats::SchemaRegistry> RegistryOf(const Environment& environment,
                                                    const ConnectorOptions& options);
// Takes them out of the Kafka settings.
std::shared_ptr<formats::SchemaRegistry> TakeRegistry(const Environment& environment,
                                                      kafka::Options& options);

}  // namespace lakepipe::planning
