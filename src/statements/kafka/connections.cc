#include "statements/kafka/connections.h"

#include "planning/core/options.h"
#include "query/sources/sources.h"
#include "statements/core/dependents.h"
#include "statements/core/differences.h"
#include "statements/core/results.h"

namespace lakepipe::statements {

Result Execute(Invocation& call, const sql::CreateConnection& statement) {
  planning::CheckOptions(statement.options);
  store::Connection connection{NewDefinition(call, NameOf<store::Connection>(call, statement.name), "")};
  const Strings named = {"TYPE",           "BOOTSTRAP_SERVERS", "SECURITY_PROTOCOL",
                         "SASL_MECHANISM", "SASL_USERNAME",     "SASL_PASSWORD",
                         "COMMENT"};
  bool typed = false;
  for (const sql::Option& option : statement.options) {
    const std::string key = Upper(option.key);
    if (key == "TYPE") {
      typed = EqualsIgnoreCase(option.value, "kafka");
      if (!typed)
        throw Error(kUnsupported, "a connection's TYPE must be kafka, not '{}'", Excerpt(option.value))
            .At(option.span);
    } else if (key == "BOOTSTRAP_SERVERS") {
      connection.brokers = Join(SplitList(option.value), ",");
    } else if (key == "COMMENT") {
      connection.comment = option.value;
    } else if (std::ranges::contains(named, key) || key.contains('.')) {
      connection.kafka_options[key.contains('.') ? Lower(key) : ReplaceAll(Lower(key), "_", ".")] =
          option.value;
    } else {
      planning::RefuseOption(option, named);
    }
  }
  if (!typed || connection.brokers.empty()) {
    throw Error(kInvalid, "a connection needs TYPE kafka and BOOTSTRAP_SERVERS = ['host:9092']")
        .At(statement.name.span);
  }
  kafka::Connect(kafka::MakeSettings(connection.brokers, "", connection.kafka_options));
  const std::scoped_lock lock(call.context.definitions_mutex);
  if (const auto existing = call.context.definitions.Find<store::Connection>(connection.name)) {
    Differences()
        .Compare("bootstrap_servers", existing->brokers == connection.brokers)
        .Compare(existing->kafka_options, connection.kafka_options)
        .Warn(call, store::Connection::kKind, statement);
    return AlreadyExists(store::Connection::kKind, statement);
  }
  Save(call, connection);
  return {};
}

void DropConnection(Invocation& call, const sql::Drop& drop) {
  const auto connection = Existing<store::Connection>(call, drop);
  if (!connection) return;
  Strings users;
  for (const auto& table : call.context.definitions.List<store::ExternalTable>()) {
    if (table.connection == connection->name.name) users.push_back("external table " + table.name.ToString());
  }
  for (auto& source : call.context.definitions.List<store::Connector>()) {
    if (Lower(Trim(source.options["connection"])) == connection->name.name)
      users.push_back("source " + source.name.ToString());
  }
  RequireUnused(store::Connection::kKind, drop.name, users);
  Erase(call, *connection);
}

ResolvedTable ShowConnections(Invocation& call, const sql::Show& show) {
  std::vector<Row> rows;
  for (const auto& connection : call.context.definitions.List<store::Connection>()) {
    if (IsListed(call, show, connection.name))
      rows.push_back({connection.name.name, "STORAGE", "KAFKA", "ENABLED", connection.created_ms * 1000});
  }
  return query::RowsTable({{"name", Type::kString},
                           {"category", Type::kString},
                           {"type", Type::kString},
                           {"enabled", Type::kString},
                           {"created_time", Type::kTimestamp}},
                          std::move(rows));
}

ResolvedTable DescribeConnection(Invocation& call, const sql::Show& show) {
  const auto connection = Require<store::Connection>(call, show.name);
  auto info = BasicInfo(call, connection);
  info.insert(info.end(), {{"type", "KAFKA"},
                           {"enabled", "ENABLED"},
                           {"bootstrap_servers", connection.brokers},
                           {"properties", FormatProperties(connection.kafka_options)}});
  return InfoTable(info);
}

}  // namespace lakepipe::statements
