#include "statements/kafka/external_tables.h"

#include "planning/core/connector_options.h"
#include "planning/sources/kafka_input.h"
#include "query/sources/record_source.h"
#include "statements/core/dependents.h"
#include "statements/core/differences.h"

namespace lakepipe::statements {
namespace {

void CheckColumn(const sql::ColumnDefinition& column) {
  const auto index = planning::KafkaColumnOf(column.name);
  if (!index) {
    throw Error(kInvalid, "a Kafka table has no column {}", sql::QuoteName(column.name))
        .Hint(
            "Its columns are topic, partition, offset, timestamp, timestamp_type, headers, key (or "
            "key_column) and value (or value_column)")
        .At(column.span);
  }
  const Type& type = query::RecordSource::KafkaColumns()[*index].type;
  const bool is_text_of_headers =
      column.name == "headers" &&
      (column.type == Type::kString || column.type == Type::Map(Type::kString, Type::kString));
  if ((column.type != type && !is_text_of_headers) || column.default_value || column.generated) {
    throw Error(kInvalid, "the column {} of a Kafka table is a plain {}", column.name, Upper(type.ToString()))
        .Hint("Cast it in the query")
        .At(column.span);
  }
}

}  // namespace

Result Execute(Invocation& call, const sql::CreateExternalTable& statement) {
  planning::CheckOptions(statement.options);
  const std::scoped_lock lock(call.context.definitions_mutex);
  store::ExternalTable table{NewDefinition(call, NewName(call, statement.name), statement.comment)};
  if (const auto kind = planning::KindOfRelation(call.environment, table.name); !kind.empty())
    return AlreadyExists(kind, statement);
  table.connection = Require<store::Connection>(call, statement.connection).name.name;
  const Strings named = {"topics", "group_id", "starting_offset", "ending_offset"};
  for (const sql::Option& option : statement.options) {
    const std::string key = Lower(option.key);
    if (!std::ranges::contains(named, key) && !key.starts_with("kafka.") && !key.starts_with("cz.kafka."))
      planning::RefuseOption(option, named);
    if (key.ends_with("_offset")) Located(option.span, [&] { planning::ParseBound(option.value); });
    table.options[key] = option.value;
  }
  for (const sql::ColumnDefinition& column : statement.columns) {
    CheckColumn(column);
    table.column_names.push_back(column.name);
    if (column.type != query::RecordSource::KafkaColumns()[*planning::KafkaColumnOf(column.name)].type)
      table.headers_type = column.type.ToString();
  }
  const planning::KafkaInput input = planning::ExternalInput(call.environment, table);
  if (input.topics.empty())
    throw Error(kInvalid, "a Kafka table needs OPTIONS ('topics' = '...')").At(statement.name.span);
  kafka::Connect(input.settings());
  Save(call, table);
  return {};
}

void WarnIfDifferent(Invocation& call, const sql::CreateExternalTable& statement) {
  if (!IsTakenBy(call, store::ExternalTable::kKind, statement)) return;
  const auto existing = Require<store::ExternalTable>(call, statement.name);
  Differences()
      .Compare("connection", Strings{existing.connection} == statement.connection.parts)
      .Compare("columns", std::ranges::equal(existing.column_names, statement.columns, {}, {},
                                             &sql::ColumnDefinition::name))
      .Compare(existing.options, planning::ConnectorOptions(statement.options).values())
      .Warn(call, store::ExternalTable::kKind, statement);
}

void DropExternalTable(Invocation& call, const sql::Drop& drop) {
  const auto table = Require<store::ExternalTable>(call, drop.name);
  Strings users = FlowsReading(call.context.definitions, table.name);
  for (const auto& stream : call.context.definitions.List<store::Stream>()) {
    if (stream.table == table.name) users.push_back("table stream " + stream.name.ToString());
  }
  RequireUnused(store::ExternalTable::kKind, drop.name, users);
  Erase(call, table);
}

}  // namespace lakepipe::statements
