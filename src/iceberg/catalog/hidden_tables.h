#pragma once

#include "base/error.h"
#include "iceberg/catalog/catalog.h"

namespace lakepipe::iceberg {

// A catalog that may answer for a table which this account is not allowed to see as it does for none.
class HidesTables {
 public:
  virtual ~HidesTables() = default;

  // Whether its last answer for that name was such a one.
  virtual bool MayHide(const TableName& name) = 0;
};

// For a table that was there and is not found. Throws kCatalogUnavailable if a permission may bring it back.
inline void RequireNotHidden(Catalog& catalog, const TableName& name) {
  if (auto* hider = dynamic_cast<HidesTables*>(&catalog); hider == nullptr || !hider->MayHide(name)) return;
  throw Error(kCatalogUnavailable, "table {} was dropped, or its catalog no longer lets this account see it",
              name.ToString())
      .Hint("Grant the permission again. If the table was dropped, drop what loads it");
}

}  // namespace lakepipe::iceberg
