#include "statements/admin/sessions.h"

#include "planning/core/options.h"

namespace lakepipe::statements {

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

Result Execute(Invocation& call, const sql::Set& statement) {
  const auto& [written_key, value, span] = statement.setting;
  const std::string key = Lower(written_key);
  if (key == "query_tag") {
    if (value.size() > limits::kNameBytes)
      throw Error(kLimitExceeded, "a query tag has at most {} bytes", limits::kNameBytes).At(span);
    call.session.tag = value;
  } else if (EqualsIgnoreCase(key, store::kOverwriteMode)) {
    call.session.spark_options[store::kOverwriteMode] =
        planning::ChoiceOption(statement.setting, {"static", "dynamic"});
  } else if (!Located(span, [&] { return planning::ApplySetting(call.session.settings, key, value); })) {
    planning::RefuseOption(statement.setting,
                           {"query_tag", "cz.sql.timezone", "cz.sql.cast.mode", store::kOverwriteMode});
  }
  return SaveSession(call);
}

Result Execute(Invocation& call, const sql::Use& statement) {
  if (statement.kind == sql::ObjectKind::kVirtualCluster) {
    call.session.virtual_cluster = Require<store::VirtualCluster>(call, statement.name).name.name;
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

}  // namespace lakepipe::statements
