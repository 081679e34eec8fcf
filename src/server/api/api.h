#pragma once

#include "server/http/http.h"
#include "statements/service.h"

// The native API, under /api/v1.
namespace lakepipe::server {

// Everything under /api/v1. Each change is a SQL statement, so it has the same checks and receipts.
Reply HandleApi(statements::Service& service, const HttpRequest& request);

}  // namespace lakepipe::server
