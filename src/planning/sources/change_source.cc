#include "planning/sources/change_source.h"

#include <ranges>

#include "base/limits.h"
#include "formats/change_inference.h"
#include "formats/registry/schema_history.h"
#include "formats/values/logical_types.h"
#include "formats/values/value_types.h"
#include "query/sources/record_source.h"
#include "query/types.h"
#include "sql/lexer.h"

namespace lakepipe::planning {
namespace {

using formats::KeyFormat;
using formats::LogicalType;
using formats::ValueType;

// Empty for a part of the Kafka record. Flink's names are taken too.
Strings EnvelopePath(std::string_view metadata) {
  static const std::map<std::string_view, std::string_view> kFlinkNames = {
      {"ingestion-timestamp", "ts_ms"},
      {"source.timestamp", "source.ts_ms"},
      {"source.database", "source.db"}};
  if (metadata.starts_with("value.")) metadata.remove_prefix(std::strlen("value."));
  if (kFlinkNames.contains(metadata)) metadata = kFlinkNames.at(metadata);
  const Strings path = SplitList(metadata, '.');
  const bool is_own =
      path.size() == 1 && std::ranges::contains(Strings{"op", "ts_ms", "ts_us", "ts_ns"}, path[0]);
  const bool is_inner = path.size() == 2 && (path[0] == "source" || path[0] == "transaction");
  return is_own || is_inner ? path : Strings();
}

// By the column's name in lower case.
std::map<std::string, LogicalType> DeclaredLogicalTypes(const ConnectorOptions& options) {
  std::map<std::string, LogicalType> types;
  const sql::Option option = options.At(kLogicalTypesOption);
  for (const std::string& entry : SplitList(option.value)) {
    const size_t equals = entry.rfind('=');
    if (equals == std::string::npos)
      throw Error(kInvalid, "{} must be written as 'created_at=MicroTimestamp, price=Decimal(2)'", option.key)
          .At(option.span);
    types[Lower(Trim(entry.substr(0, equals)))] =
        Located(option.span, [&] { return formats::ParseLogicalType(Trim(entry.substr(equals + 1))); });
  }
  return types;
}

// Of an array, its elements'.
template <typename T>
T* LeafOf(T* type) {
  return type->children.size() == 1 && type->names.empty() ? LeafOf(type->children.data()) : type;
}

LogicalType ImpliedLogicalType(const Type& type, const ConnectorOptions& options) {
  const std::string decimals =
      options.Has("debezium.decimal_handling")
          ? options.Choice("debezium.decimal_handling", {"precise", "string", "double"})
          : "";
  if (type.kind == Type::kDecimal && decimals == "precise") return {LogicalType::kDecimal};
  if (!IsDebezium(options)) return {};
  if (type.kind == Type::kDecimal && decimals.empty()) return {LogicalType::kDecimalOrText};
  if (type.kind == Type::kDate) return {LogicalType::kDate};
  if (type.kind == Type::kJson) return {LogicalType::kJson};
  return {type.is_datetime() || type.is_time ? LogicalType::kUnknownUnit : LogicalType::kNone};
}

KeyFormat KeyFormatOf(const ConnectorOptions& options, const formats::MessageFormat& value) {
  const std::string usual(
      value.encoding == formats::MessageFormat::kRaw ? "raw" : formats::kEncodingNames.Of(value.encoding));
  const std::string name = options.Has(kKeyFormatOption)
                               ? options.Choice(kKeyFormatOption, formats::kKeyFormatNames.All())
                               : usual;
  KeyFormat key{formats::kKeyFormatNames.Find(name).value(), value.registry};
  if (key.registry) {
    key.history = std::make_shared<formats::SchemaHistory>(
        key.registry, std::string(Trim(options.Text("topic"))) + "-key", 0);
  } else if (key.encoding == KeyFormat::kAvro || key.encoding == KeyFormat::kProtobuf) {
    throw Error(kInvalid, "the key format {} needs schema_registry.endpoint", name);
  }
  return key;
}

// One column is all of the key if it is a struct, and otherwise each is the field of its name.
void DecodeKeyColumns(const store::Connector& source, const KeyFormat& key, formats::MessageFormat& format,
                      query::ResolvedTable& table) {
  const bool is_raw = key.encoding == KeyFormat::kText || key.encoding == KeyFormat::kBytes ||
                      key.encoding == KeyFormat::kRaw;
  ValueType fields{ValueType::kStruct};
  Strings whole;
  for (auto [declared, column] : std::views::zip(source.columns, table.columns)) {
    if (declared.metadata != "key") continue;
    const bool takes_bytes = declared.type.kind == Type::kBinary || declared.type.kind == Type::kJson ||
                             (is_raw && declared.type.is_textual());
    if (takes_bytes || declared.type.kind == Type::kStruct) whole.push_back(declared.name);
    if (takes_bytes) continue;
    const ValueType type = Located(declared.span, [&] { return query::DecodedType(declared.type); });
    declared.type.kind == Type::kStruct ? void(fields = type)
                                        : formats::AddField(fields, declared.written_name, type);
    column.expression =
        declared.type.kind == Type::kStruct ? "`key`" : "`key`." + sql::QuoteName(declared.name);
  }
  if (fields.children.empty()) return;
  if (!whole.empty() && std::ranges::count(source.columns, "key", &sql::ColumnDefinition::metadata) > 1)
    throw Error(kInvalid, "the column {} takes the whole key, so no other can be METADATA FROM 'key'",
                sql::QuoteName(whole[0]));
  format.key = std::make_shared<const KeyFormat>(key);
  format.key_type = std::move(fields);
}

formats::ChangeFormat::Metadata MetadataOf(const sql::ColumnDefinition& column, bool has_envelope) {
  formats::ChangeFormat::Metadata metadata{
      EnvelopePath(column.metadata), Located(column.span, [&] { return query::DecodedType(column.type); })};
  const std::string& field = metadata.path.back();
  if (field == "op" && column.type.kind != Type::kString)
    throw Error(kInvalid, "METADATA FROM 'op' is a STRING").At(column.span);
  if (field != "op" && !has_envelope)
    throw Error(kInvalid, "METADATA FROM '{}' needs the format debezium_json or debezium_avro",
                column.metadata)
        .At(column.span);
  const int digits = field == "ts_ms" ? 3 : field == "ts_us" ? 6 : field == "ts_ns" ? 9 : 0;
  if (digits > 0 && column.type.is_datetime()) metadata.type.scalar.logical = {LogicalType::kInstant, digits};
  return metadata;
}

// Until the first delete, only a header or the name of its key's schema gives a flattened row away.
bool IsFromDebezium(const kafka::Record& record) {
  const auto is_debeziums = [](const kafka::Header& header) {
    return header.name.starts_with("__debezium.");
  };
  return std::ranges::any_of(record.headers, is_debeziums) ||
         record.key.value_or("").contains(R"(.Key"},"payload":)");
}

bool AllHaveKeys(const TopicSample& sample) {
  return std::ranges::all_of(sample.newest.records(),
                             [](const kafka::Record& one) { return one.key.has_value(); });
}

bool KeepsLastOfKeys(const TopicSample& sample, const KafkaInput& input) {
  const bool has_tombstones = sample.records < sample.newest.records().size();
  return has_tombstones ||
         kafka::Connect(input.settings())->IsCompacted(input.topics[0], Deadline(limits::kKafkaTimeout));
}

std::optional<formats::InferredKey> KeyOfSample(const TopicSample& sample, const KafkaInput& input,
                                                const ConnectorOptions& options, bool is_raw) {
  const std::string format = Lower(Trim(options.Text(kKeyFormatOption)));
  if (format == "none") return std::nullopt;
  std::vector<formats::Message> messages;
  for (const kafka::Record& record : sample.newest.records()) messages.push_back(query::MessageOf(record));
  return formats::InferKey(messages, input.registry.get(), input.topics[0] + "-key",
                           is_raw || format.starts_with("raw"));
}

void AddKey(const formats::InferredKey& key, ValueType& columns, FoundChanges& found) {
  for (const auto& [own_name, type] : std::views::zip(key.fields.names, key.fields.children)) {
    const std::string name = !key.is_bare                                     ? own_name
                             : formats::FieldNamed(columns, "key") == nullptr ? "key"
                                                                              : "message_key";
    if (formats::FieldNamed(columns, name) == nullptr) formats::AddField(columns, name, type);
    found.key.push_back(Lower(name));
  }
}

}  // namespace

bool IsDebezium(const ConnectorOptions& options) {
  return Lower(Trim(options.Text("format"))).starts_with("debezium");
}

bool SkipsTruncates(const ConnectorOptions& options) {
  return options.Choice("debezium.truncate", {"apply", "skip"}) == "skip";
}

bool IsFromEnvelope(const sql::ColumnDefinition& column) { return !EnvelopePath(column.metadata).empty(); }

void AddKeysAndChanges(const store::Connector& source, const ConnectorOptions& options,
                       formats::MessageFormat& format, query::ResolvedTable& table) {
  formats::ChangeFormat changes{
      .has_envelope = IsDebezium(options),
      .key = KeyFormatOf(options, format),
      .placeholder = options.Text("debezium.unavailable_value_placeholder", formats::kUsualPlaceholder)};
  if (options.Has(kKeyFormatOption) && changes.key.encoding != KeyFormat::kNone)
    DecodeKeyColumns(source, changes.key, format, table);
  const bool has_changes =
      changes.has_envelope || std::ranges::any_of(source.columns, &sql::ColumnDefinition::is_key);
  const auto declared_types = DeclaredLogicalTypes(options);
  const int first_metadata =
      query::RecordSource::kFirstDecodedColumn + static_cast<int>(format.columns.children.size());
  for (auto [declared, column] : std::views::zip(source.columns, table.columns)) {
    column.is_key = declared.is_key;
    if (const int index = column.source_column - query::RecordSource::kFirstDecodedColumn; index >= 0) {
      LeafOf(&format.columns.children[index])->scalar.logical =
          declared_types.contains(declared.name) ? declared_types.at(declared.name)
                                                 : ImpliedLogicalType(*LeafOf(&declared.type), options);
      if (declared.is_key) changes.key_columns.push_back(index);
    }
    if (!IsFromEnvelope(declared)) continue;
    if (!has_changes || format.encoding == formats::MessageFormat::kRaw)
      throw Error(kInvalid, "METADATA FROM '{}' is for a source of changes in JSON, Avro or Protobuf",
                  declared.metadata)
          .Hint("Use the format debezium_json or debezium_avro, or declare a PRIMARY KEY")
          .At(declared.span);
    column.source_column = first_metadata + static_cast<int>(changes.metadata.size());
    changes.metadata.push_back(MetadataOf(declared, changes.has_envelope));
  }
  if (!has_changes) return;
  if (format.lines)
    throw Error(kInvalid, "a source of changes has one in each message, and takes no framing");
  format.changes = std::make_shared<const formats::ChangeFormat>(std::move(changes));
}

void CheckChangeOptions(const store::Connector& source, const ConnectorOptions& options) {
  SkipsTruncates(options);
  if (const sql::Option placeholder = options.At("debezium.unavailable_value_placeholder");
      options.Has(placeholder.key) && placeholder.value.empty())
    throw Error(kInvalid, "{} cannot be empty", placeholder.key).At(placeholder.span);
  Strings names;
  for (const sql::ColumnDefinition& column : source.columns) names.push_back(column.name);
  for (const auto& [name, type] : DeclaredLogicalTypes(options)) {
    if (std::ranges::contains(names, name)) continue;
    throw Error(kNotFound, "{} names {}, which is no column", kLogicalTypesOption, sql::QuoteName(name))
        .Hint("{}", Suggest(name, names, "Declare it too"))
        .At(options.At(kLogicalTypesOption).span);
  }
}

FoundChanges FindChanges(const TopicSample& sample, const KafkaInput& input, const ConnectorOptions& options,
                         bool looks_for_any, ValueType& columns) {
  FoundChanges found;
  const bool may_have_envelope = IsDebezium(options) || (looks_for_any && !options.Has("format"));
  if (auto row = may_have_envelope ? formats::RowInEnvelope(columns) : std::nullopt) {
    columns = *std::move(row);
    found.has_envelope = true;
  }
  for (const auto& [name, logical] : DeclaredLogicalTypes(options)) {
    const auto type = formats::ColumnFor(logical, std::nullopt);
    ValueType* column = formats::FieldNamed(columns, name);
    if (!type || (logical.kind == LogicalType::kDecimal && !logical.size)) continue;
    // A struct with a scale is one value too.
    column != nullptr ? void(*(column->shape == ValueType::kArray ? LeafOf(column) : column) = *type)
                      : formats::AddField(columns, name, type);
  }

  const bool has_marks = formats::FieldNamed(columns, formats::kDeletedField) != nullptr ||
                         formats::FieldNamed(columns, formats::kOpField) != nullptr;
  const bool is_table =
      found.has_envelope || options.Has(kKeyFormatOption) ||
      (looks_for_any && AllHaveKeys(sample) && (has_marks || KeepsLastOfKeys(sample, input)));
  const bool may_be_flattened =
      looks_for_any && AllHaveKeys(sample) && std::ranges::any_of(sample.newest.records(), IsFromDebezium);
  const auto key = is_table || may_be_flattened ? KeyOfSample(sample, input, options, false) : std::nullopt;
  // The events of Debezium's outbox have its headers too, but a bare key.
  if (!key || (!is_table && key->is_bare)) return found;
  if (!found.has_envelope) formats::TakeDeletedField(columns);
  AddKey(*key, columns, found);
  found.key_format = formats::kKeyFormatNames.Of(key->encoding);
  return found;
}

std::optional<sql::ColumnDefinition> KeyOfRawValues(const TopicSample& sample, const KafkaInput& input,
                                                    const ConnectorOptions& options) {
  const bool is_table =
      options.Has(kKeyFormatOption) || (AllHaveKeys(sample) && KeepsLastOfKeys(sample, input));
  const auto key = is_table ? KeyOfSample(sample, input, options, true) : std::nullopt;
  if (!key) return std::nullopt;
  sql::ColumnDefinition column{"key", key->encoding == KeyFormat::kText ? Type::kString : Type::kBinary};
  column.metadata = column.written_name = column.name;
  column.is_key = column.not_null = true;
  return column;
}

}  // namespace lakepipe::planning
