#pragma once

#include "server/spark/protocol.h"
#include "statements/core/request.h"
#include "statements/service.h"

namespace lakepipe::server::connect {

// Writes a DataFrame's plan as one query. Not thread-safe.
class Translator {
 public:
  // `caller` says whose session it is.
  Translator(statements::Service& service, statements::Request caller)
      : service_(service), request_(std::move(caller)) {}

  statements::Request Translate(const wire::Relation& relation);
  // After Translate(): the relation is the empty answer to a command, and the query's one column is not its
  // own.
  bool has_no_columns() const { return no_columns_; }

 private:
  struct Select;

  Select Visit(const wire::Relation& relation);
  Select Local(const std::string& data);
  Select Grouped(const wire::Relation::Aggregate& aggregate);
  Select WithColumns(const wire::Relation::WithColumns& with);
  Select Without(const wire::Relation::Drop& drop);
  Select WithReferences(const wire::Relation::WithRelations& with);
  Strings ColumnNames(const Select& select);

  statements::Service& service_;
  statements::Request request_;
  bool no_columns_ = false;
};

// spark.catalog's calls, as queries with the columns that clients expect.
std::string CatalogQuery(const wire::Catalog& call, const std::string& current_schema);

}  // namespace lakepipe::server::connect
