#pragma once

#include "server/http/http.h"
#include "statements/service.h"

// The built-in catalog over Iceberg's REST protocol, read-only.
namespace lakepipe::server {

// The built-in catalog under /iceberg, in Iceberg's REST protocol, read-only.
Reply HandleIceberg(statements::Service& service, const HttpRequest& request);

// A caller who is not let in, in the form that Iceberg's clients read.
Reply IcebergRefusal(const Error& error);

}  // namespace lakepipe::server
