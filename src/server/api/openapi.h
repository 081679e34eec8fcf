#pragma once

#include <nlohmann/json.hpp>

#include "server/http/http.h"

// Routes and checks a request by openapi.json, so that the API is what that file says.
namespace lakepipe::server {

// openapi.json, which also routes and checks requests, so that the two cannot drift apart.
std::string_view OpenApiText();

struct Route {
  std::string operation;       // Its operationId.
  std::string id;              // What stood for {id} in the path.
  Json body = Json::object();  // Without its null fields.
};

// Throws kNotFound for a route that the document lacks, and kInvalid for a body or a parameter that it does
// not allow.
Route FindRoute(const HttpRequest& request);

}  // namespace lakepipe::server
