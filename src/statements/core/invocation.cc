#include "statements/core/invocation.h"

#include "base/ids.h"
#include "sql/masking.h"

namespace lakepipe::statements {

void RequireAdmin(const Invocation& call, std::string_view to_do) {
  if (call.is_reader)
    throw Error(kForbidden, "{} has the role reader, and may not {}", call.request.user, to_do)
        .Hint("Use an admin's token");
}

ObjectName RequireSchema(const Invocation& call, const sql::Name& name) {
  ObjectName schema = planning::SchemaName(name);
  iceberg::Catalog& catalog = Located(name.span, [&]() -> auto& { return call.context.catalogs.Of(schema); });
  if (schema.schema == planning::kInformationSchema || catalog.HasNamespace(schema.schema)) return schema;
  const std::string prefix = schema.catalog.empty() ? "" : sql::QuoteName(schema.catalog) + ".";
  throw Error(kNotFound, "schema {}{} does not exist", prefix, schema.schema)
      .Hint("{}", Suggest(schema.schema, catalog.ListNamespaces(),
                          "Create it with: CREATE SCHEMA " + prefix + sql::QuoteName(schema.schema)))
      .At(name.span);
}

ObjectName NewName(const Invocation& call, const sql::Name& name, bool is_table) {
  ObjectName qualified = planning::Qualify(call.session.settings, name);
  planning::RefuseReadOnly(qualified, name.span);
  RequireSchema(call, {{store::NameParts(qualified)[0], qualified.schema}, name.span});
  if (!qualified.catalog.empty() && !is_table)
    throw Error(kInvalid, "only tables can be in the catalog {}", qualified.catalog).At(name.span);
  return qualified;
}

iceberg::Table RequireWritableTable(const Invocation& call, const sql::Name& name) {
  return planning::RequireWritableTable(call.environment, call.session.settings, name);
}

void ThrowNoSuchId(std::string_view kind, const sql::Name& id) {
  throw Error(kNotFound, "no {} has the id '{}'", kind, Excerpt(id.parts[0]))
      .Hint("A name is written bare, or in backticks")
      .At(id.span);
}

Result AlreadyExists(std::string_view kind, const sql::Create& create) {
  if (create.if_not_exists) return {};
  throw Error(kAlreadyExists, "{} {} already exists", kind, Join(create.name.parts, "."))
      .Hint("Choose another name, or add IF NOT EXISTS")
      .At(create.name.span);
}

store::Definition NewDefinition(const Invocation& call, const ObjectName& name, const std::string& comment) {
  // Storing it would fail too, but only after the statement has set a position or made a table.
  if (call.context.state.is_shared() && !HasStateKey()) {
    if (const auto secrets = sql::FindSecrets(call.request.sql); !secrets.empty())
      throw store::NoKeyFor("the statement").At(call.request.statement ? Span() : secrets[0]);
  }
  const int64_t now = NowMillis();
  return {name, NewUuid(), call.job.creator, comment, now, now};
}

}  // namespace lakepipe::statements
