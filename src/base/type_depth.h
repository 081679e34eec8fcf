#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

// How deeply a column's type may nest.
namespace lakepipe {

inline void RequireTypeDepth(std::string_view column, int levels) {
  if (levels <= limits::kTypeDepth) return;
  throw Error(kLimitExceeded,
              "the type of the column {} nests deeper than {} levels, of which a map takes two",
              Excerpt(column), limits::kTypeDepth)
      .Hint("Flatten it, or keep its deep part as JSON text");
}

}  // namespace lakepipe
