#pragma once

#include "commands/service.h"

namespace lakepipe::server {

// In Prometheus's text format. docs/monitoring.md lists the metrics.
std::string MetricsText(commands::Service& service);

}  // namespace lakepipe::server
