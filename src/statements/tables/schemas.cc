#include "statements/tables/schemas.h"

#include "statements/core/dependents.h"
#include "statements/core/results.h"

namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateSchema& statement) {
  const ObjectName name = planning::SchemaName(statement.name);
  if (name.catalog.empty() && name.schema.contains('.'))
    throw Error(kInvalid, "a schema's name cannot hold a dot, since Iceberg would read it as two")
        .At(statement.name.span);
  const std::scoped_lock lock(call.context.definitions_mutex);
  iceberg::Catalog& catalog = call.context.catalogs.Of(name);
  if (name.schema == planning::kInformationSchema || catalog.HasNamespace(name.schema))
    return call.receipt.earlier_note().empty() ? AlreadyExists("schema", statement) : Result();
  call.receipt.Begin();
  catalog.CreateNamespace(name.schema);
  return {};
}

void DropSchema(Invocation& call, const sql::Drop& drop) {
  Context& context = call.context;
  const ObjectName name = planning::SchemaName(drop.name);
  iceberg::Catalog& catalog = context.catalogs.Of(name);
  if ((drop.if_exists || !call.receipt.earlier_note().empty()) && !catalog.HasNamespace(name.schema)) return;
  sql::Name member = drop.name;
  member.parts.emplace_back();
  NewName(call, member, true);
  if (name == ObjectName{query::Settings().schema})
    throw Error(kInvalid, "the default schema cannot be dropped").At(drop.name.span);

  Strings users;
  for (const std::string& table : catalog.ListTables(name.schema)) users.push_back("table " + table);
  const auto add_users = [&]<typename T>(const std::vector<T>& objects) {
    for (const T& object : objects) {
      if (name == ObjectName{object.name.schema})
        users.push_back(fmt::format("{} {}", T::kKind, object.name.name));
    }
  };
  add_users(context.definitions.List<store::Stream>());
  add_users(context.definitions.List<store::View>());
  add_users(context.definitions.List<store::ExternalTable>());
  add_users(context.definitions.List<store::Connector>());
  for (const store::Mirror& mirror : context.definitions.List<store::Mirror>()) {
    if (name == ObjectName{mirror.name.schema} || name == mirror.schema)
      users.push_back("mirror " + mirror.name.ToString());
  }
  for (const store::Flow& flow : context.definitions.List<store::Flow>()) {
    if (name == ObjectName{flow.name.schema})
      users.push_back(fmt::format("{} {}", flow.kind(), flow.name.name));
  }
  RequireUnused("schema", drop.name, users);
  call.receipt.Begin();
  catalog.DropNamespace(name.schema);
}

ResolvedTable ShowSchemas(Invocation& call, const sql::Show& show) {
  const ObjectName catalog =
      show.name.parts.empty() ? ObjectName() : planning::SchemaName({{show.name.parts[0], ""}});
  return NameList(call, show, "schema_name", call.context.catalogs.Of(catalog).ListNamespaces());
}

}  // namespace lakepipe::statements
