#pragma once

#include "statements/service.h"

// The server's and its flows' figures, in Prometheus's text format.
namespace lakepipe::server {

// In Prometheus's text format. docs/monitoring.md lists the metrics.
std::string MetricsText(statements::Service& service);

}  // namespace lakepipe::server
