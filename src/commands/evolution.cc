#include "commands/evolution.h"

#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "base/log.h"
#include "commands/flows.h"
#include "commands/queries.h"
#include "commands/sources.h"
#include "formats/value_types.h"
#include "query/table_columns.h"
#include "query/types.h"

namespace lakepipe::commands {
namespace {

using formats::ValueType;
using query::Column;

constexpr int kFormatVersion = 1;

size_t CountFields(const ValueType& type) {
  size_t count = type.names.size();
  for (const ValueType& child : type.children) count += CountFields(child);
  return count;
}

iceberg::Table Updated(iceberg::Table table, const std::optional<iceberg::TableUpdate>& update) {
  if (update)
    table.metadata =
        std::make_shared<const iceberg::TableMetadata>(table.metadata->Apply(*update, table.metadata_file));
  return table;
}

// The outputs under the names of the columns that they fill. A new one goes by its own.
std::vector<Column> AsTableColumns(std::vector<Column> outputs, const Strings& output_names,
                                   const Strings& columns) {
  size_t next = 0;
  for (Column& output : outputs) {
    output.name = Lower(output.name);
    if (next < output_names.size() && output.name == output_names[next]) output.name = columns[next++];
  }
  return outputs;
}

query::Target TargetFor(const iceberg::Table& table, const std::vector<Column>& columns) {
  query::Target target = TargetOf(table, {});
  for (const Column& column : columns) target.listed_columns.push_back(column.name);
  target.fields_by_name = true;
  return target;
}

class Evolution : public std::enable_shared_from_this<Evolution> {
 public:
  Evolution(Context& context, const store::Pipeline& pipeline, iceberg::Table target)
      : context_(context),
        pipeline_(pipeline),
        target_(std::move(target)),
        source_(*InputOf(context, pipeline).source),
        query_(std::get<sql::Insert>(sql::ParseStatement(pipeline.query)).query),
        columns_(ColumnsIn(target_)) {}

  query::Plan Compile() {
    const std::vector<Column> outputs = Outputs(target_, columns_);
    if (query::MakeRoomFor(*target_.metadata, outputs)) Commit(columns_);

    formats::Growth growth{
        .adds_columns = PassesNewColumnsOn(outputs.size()),
        .apply = [self = shared_from_this()](const ValueType& wider) { return self->Grow(wider); }};
    for (const sql::ColumnDefinition& column : source_.columns) {
      if (!column.metadata.empty() || column.generated) growth.taken_names.push_back(column.name);
    }
    return query::CompileFlow(*query_, Resolver(columns_, growth), SettingsOf(pipeline_),
                              TargetFor(target_, outputs));
  }

 private:
  std::string Property() const {
    return fmt::format("lakepipe.source-columns.{}.{}", pipeline_.id, source_.id);
  }

  ValueType ColumnsIn(const iceberg::Table& table) const {
    const std::string stored = table.metadata->Property(Property());
    if (stored.empty()) return SourceInput(context_, source_).table.format->columns;
    const Json json = Json::parse(stored, nullptr, false);
    if (!json.is_object() || json.value("version", 0) != kFormatVersion)
      throw Error(kUnsupported, "the table property {} was written by a newer release, or is damaged",
                  Property());
    return query::DecodedType(sql::ParseType(json.at("columns").get<std::string>()));
  }

  query::Resolver Resolver(const ValueType& columns,
                           const std::optional<formats::Growth>& growth = std::nullopt) const {
    store::Connector source = source_;
    SetValueColumns(source, query::SqlType(columns));
    query::ResolvedTable input = SourceInput(context_, source).table;
    formats::MessageFormat format = *input.format;
    if (format.encoding != formats::MessageFormat::kRaw) format.growth = growth;
    input.format = std::make_shared<const formats::MessageFormat>(std::move(format));
    return [this, input](const sql::TableRef& reference) {
      const query::Settings settings = SettingsOf(pipeline_);
      return Qualify(settings, reference.name) == source_.name
                 ? input
                 : ResolveIceberg(context_, settings, reference);
    };
  }

  std::vector<Column> Outputs(const iceberg::Table& table, const ValueType& columns) const {
    return AsTableColumns(
        query::CompileTracingRecords(*query_, Resolver(columns), SettingsOf(pipeline_), nullptr).columns,
        pipeline_.output_names, CurrentNames(table, pipeline_.columns, pipeline_.column_ids));
  }

  // Whether the query has a * that a new column would come out of.
  bool PassesNewColumnsOn(size_t outputs) const try {
    ValueType wider = columns_;
    formats::AddField(wider, "a column to come", formats::Plain(formats::ScalarType::kString));
    return Outputs(target_, wider).size() > outputs;
  } catch (const Error& error) {
    if (error.code() > kLimitExceeded) throw;
    return false;
  }

  [[noreturn]] void Commit(const ValueType& wider) const {
    target_.catalog->Update(target_, [&](const iceberg::Table& head) {
      // Another worker may have met other fields.
      ValueType all = ColumnsIn(head);
      formats::Widen(all, wider);
      if (CountFields(all) > limits::kColumns)
        throw Error(kLimitExceeded, "the source would have more than {} fields", limits::kColumns);
      const std::string text = query::SqlType(all).ToString();
      if (!all.names.empty()) sql::ParseType(text);
      const std::vector<Column> outputs = Outputs(head, all);
      iceberg::TableUpdate update =
          query::MakeRoomFor(*head.metadata, outputs).value_or(iceberg::TableUpdate());
      query::CompileFlow(*query_, Resolver(all), SettingsOf(pipeline_),
                         TargetFor(Updated(head, update), outputs));
      if (!all.names.empty())
        update.properties[Property()] = Json{{"version", kFormatVersion}, {"columns", text}}.dump();
      return update;
    });
    LogInfo(fmt::format("{} has changed the schema of {} to follow its source", FullName(pipeline_.name),
                        target_.name.ToString()));
    throw Error(kSchemaChanged, "the schema has changed");
  }

  std::string Grow(const ValueType& wider) const try { Commit(wider); } catch (const Error& error) {
    if (error.code() > kLimitExceeded) throw;
    return "the table cannot take the message's new fields: " + error.message();
  }

  Context& context_;
  store::Pipeline pipeline_;
  iceberg::Table target_;
  store::Connector source_;
  sql::QueryPointer query_;
  ValueType columns_;
};

}  // namespace

bool Evolves(Context& context, const store::Pipeline& pipeline) {
  const auto sink = context.definitions.Find<store::Connector>(pipeline.sink);
  return sink && ConnectorOptions(sink->options).Flag("schema_evolution");
}

query::Target FirstEvolvingTarget(const iceberg::Table& table, const std::vector<Column>& outputs,
                                  const Strings& filled, bool are_listed, store::Pipeline& pipeline) {
  pipeline.output_names.clear();
  for (const Column& output : outputs) pipeline.output_names.push_back(Lower(output.name));
  // A table that has evolved may have more columns than the query, or have them in another order.
  const auto is_plain = [](const std::string& name) {
    return std::ranges::all_of(name, [](char c) { return IsLetter(c) || IsDigit(c) || c == '_'; });
  };
  const bool by_position = filled.size() == outputs.size() &&
                           (are_listed || !std::ranges::all_of(pipeline.output_names, is_plain));
  const std::vector<Column> columns =
      AsTableColumns(outputs, pipeline.output_names, by_position ? filled : pipeline.output_names);
  return TargetFor(Updated(table, query::MakeRoomFor(*table.metadata, columns)), columns);
}

query::Plan CompileEvolving(Context& context, const store::Pipeline& pipeline, const iceberg::Table& target) {
  return std::make_shared<Evolution>(context, pipeline, target)->Compile();
}

}  // namespace lakepipe::commands
