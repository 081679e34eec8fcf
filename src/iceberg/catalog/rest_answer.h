#pragma once

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/http_client.h"

namespace lakepipe::iceberg {

// A REST catalog's answer. Errors come in Iceberg's form, or in that of the gateway before it.
struct RestAnswer {
  int status = 0;  // 0 if none came.
  Json body;       // An object.
  // The rest is for a status that is no success.
  std::string problem;
  std::string error_type;  // Only the catalog itself gives one.
  std::optional<Millis> retry_after;
  // An earlier copy of the request may have been carried out, so this refusal does not speak for it.
  bool was_repeated = false;

  static RestAnswer From(const HttpAnswer& http);

  bool ok() const { return status >= 200 && status < 300; }
  // Whether the problem or its type holds one of these words, which are in lower case and between commas.
  bool Mentions(std::string_view words) const;
};

}  // namespace lakepipe::iceberg
