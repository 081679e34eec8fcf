#include "commands/sessions.h"

#include <algorithm>

#include "base/limits.h"
#include "commands/statements.h"

namespace lakepipe::commands {

namespace {

Result SaveSession(Invocation& call) {
  const Request& request = call.request;
  if (request.session_id.empty()) {
    call.warnings.emplace_back("without a session_id, this has no effect on later statements");
  } else {
    call.receipt.Seal([&] { call.context.sessions.Put(request.user, request.session_id, call.session); }, {});
  }
  return {};
}

}  // namespace

bool ApplySetting(query::Settings& settings, const std::string& key, const std::string& value) {
  if (key == "cz.sql.timezone" || key == "spark.sql.session.timezone") {
    TimeZone::Named(value);
    settings.time_zone = value;
  } else if (key == "cz.sql.cast.mode") {
    const std::string mode = Lower(value);
    if (mode != "tolerant" && mode != "strict")
      throw Error(kInvalid, "cz.sql.cast.mode is 'strict' or 'tolerant', not '{}'", Excerpt(value));
    settings.tolerant_casts = mode == "tolerant";
  } else {
    return false;
  }
  return true;
}

Result Execute(Invocation& call, const sql::Set& statement) {
  const auto& [written_key, value, span] = statement.setting;
  const std::string key = Lower(written_key);
  if (key == "query_tag") {
    if (value.size() > limits::kNameBytes)
      throw Error(kLimitExceeded, "a query tag has at most {} bytes", limits::kNameBytes).At(span);
    call.session.tag = value;
  } else if (!Located(span, [&] { return ApplySetting(call.session.settings, key, value); })) {
    RefuseOption(statement.setting, {"query_tag", "cz.sql.timezone", "cz.sql.cast.mode"});
  }
  return SaveSession(call);
}

Result Execute(Invocation& call, const sql::Use& statement) {
  if (statement.kind == sql::ObjectKind::kCluster) {
    call.session.cluster = Require<store::Cluster>(call, statement.name).name.name;
  } else {
    const ObjectName schema = RequireSchema(call, statement.name);
    if (!schema.catalog.empty())
      throw Error(kUnsupported, "USE takes only the workspace's schemas")
          .Hint("Write {}.{}.table", schema.catalog, schema.schema)
          .At(statement.name.span);
    call.session.settings.schema = schema.schema;
  }
  return SaveSession(call);
}

}  // namespace lakepipe::commands
