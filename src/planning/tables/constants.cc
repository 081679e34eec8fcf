#include "planning/tables/constants.h"

#include <nlohmann/json.hpp>

#include "query/results.h"

namespace lakepipe::planning {

Json Evaluate(const Environment& environment, const query::Settings& settings, const sql::Expr& expr) {
  const auto no_tables = [](const sql::TableRef&) -> query::ResolvedTable {
    throw Error(kInvalid, "this must be a constant");
  };
  const query::Plan plan = query::Compile({.items = {{expr}}}, no_tables, settings);
  return query::FetchRows(environment.engine, plan, TimeZone::Named(settings.time_zone))->Parse().at(0).at(0);
}

int64_t AsOfMillis(const Environment& environment, const query::Settings& settings, const sql::Expr& time) {
  sql::Expr timestamp{.kind = sql::Expr::kCast,
                      .text = "cast",
                      .args = {time},
                      .type = sql::Type::kTimestamp,
                      .span = time.span};
  const sql::Expr millis{
      .kind = sql::Expr::kCall, .text = "unix_millis", .args = {std::move(timestamp)}, .span = time.span};
  const Json value = Located(time.span, [&] { return Evaluate(environment, settings, millis); });
  if (value.is_null()) throw Error(kInvalid, "TIMESTAMP AS OF cannot be NULL").At(time.span);
  return value;
}

}  // namespace lakepipe::planning
