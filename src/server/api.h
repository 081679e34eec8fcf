#pragma once

#include "commands/service.h"
#include "server/http.h"

namespace lakepipe::server {

// Everything under /api/v1. Each change is a SQL statement, so it has the same checks and receipts.
Reply HandleApi(commands::Service& service, const HttpRequest& request);

}  // namespace lakepipe::server
