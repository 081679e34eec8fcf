#pragma once

#include "commands/service.h"
#include "server/http.h"

namespace lakepipe::server {

// The built-in catalog under /iceberg, in Iceberg's REST protocol, read-only.
Reply HandleIceberg(commands::Service& service, const HttpRequest& request);

// A caller who is not let in, in the form that Iceberg's clients read.
Reply IcebergRefusal(const Error& error);

}  // namespace lakepipe::server
