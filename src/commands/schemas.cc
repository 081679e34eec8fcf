// CREATE and DROP SCHEMA.

#include "commands/statements.h"

namespace lakepipe::commands {

Result Execute(Invocation& call, const sql::CreateSchema& statement) {
  const ObjectName name = SchemaName(statement.name);
  if (name.catalog.empty() && name.schema.contains('.'))
    throw Error(kInvalid, "a schema's name cannot hold a dot, since Iceberg would read it as two")
        .At(statement.name.span);
  const std::scoped_lock lock(call.context.definitions_mutex);
  iceberg::Catalog& catalog = call.context.catalogs.Of(name);
  if (name.schema == kInformationSchema || catalog.HasNamespace(name.schema))
    return call.receipt.earlier_note().empty() ? AlreadyExists("schema", statement) : Result();
  call.receipt.Begin();
  catalog.CreateNamespace(name.schema);
  return {};
}

void DropSchema(Invocation& call, const sql::Drop& drop) {
  Context& context = call.context;
  const ObjectName name = SchemaName(drop.name);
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
  add_users(context.definitions.List<store::Pipe>());
  add_users(context.definitions.List<store::Stream>());
  add_users(context.definitions.List<store::ExternalTable>());
  add_users(context.definitions.List<store::Connector>());
  add_users(context.definitions.List<store::Pipeline>());
  RequireUnused("schema", drop.name, users);
  call.receipt.Begin();
  catalog.DropNamespace(name.schema);
}

}  // namespace lakepipe::commands
