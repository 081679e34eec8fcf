#pragma once

#include <variant>

#include "sql/ast.h"

namespace lakepipe::sql {

// An expression that is stored, and parsed again whenever it is used.
struct StoredExpr {
  std::string text;
  Span span;
};

struct ColumnDefinition {
  std::string name;
  Type type;
  bool not_null = false;
  std::string comment;
  std::optional<StoredExpr> default_value;
  std::optional<StoredExpr> generated;
  Span span;
  std::string metadata;      // The part of a Kafka record that a source's column holds.
  std::string written_name;  // With its letter case, by which a source finds its key.
  bool is_uuid = false;      // A string that an Iceberg table keeps as a UUID.
};

struct PartitionEntry {
  std::string transform;  // In the singular; "identity" for a bare column.
  std::string column;
  int width = 0;
  Span span;
};

// What every CREATE has.
struct Create {
  Name name;
  bool if_not_exists = false;
  bool or_replace = false;
  std::string comment;
  Options options;
};

struct CreateSchema : Create {};
struct CreateConnection : Create {};
struct CreateVirtualCluster : Create {};
struct CreateCatalog : Create {};

struct CreateTable : Create {
  std::vector<ColumnDefinition> columns;
  std::vector<PartitionEntry> partitioning;
  QueryPointer query;
};

// CREATE TABLE ... WITH (connector = ...)
struct CreateConnector : Create {
  std::vector<ColumnDefinition> columns;
  std::vector<PartitionEntry> partitioning;
};

struct CreateExternalTable : Create {
  std::vector<ColumnDefinition> columns;
  Name connection;
};

struct CreateStream : Create {
  Name table;
  std::optional<Expr> as_of;
};

// INSERT INTO or COPY INTO.
struct Insert {
  Name table;
  Strings columns;
  bool by_name = false;
  QueryPointer query;
};

// The INSERT of a flow, which is stored as text.
struct FlowBody : Insert {
  std::string text;
  Span span;  // Of `text`, in what the other spans point into.

  std::string TextOf(Span part) const { return text.substr(part.begin - span.begin, part.end - part.begin); }
};

struct CreateFlow : Create {
  FlowSpelling spelling = FlowSpelling::kPipe;
  FlowBody body;
};

// Also START, STOP and RESTART, which are for pipelines.
struct AlterFlow {
  enum Action { kSet, kRefresh, kStart, kStop, kRestart };

  FlowSpelling spelling = FlowSpelling::kPipe;
  Name name;
  Action action = kSet;
  Options options;
};

struct AlterTable {
  Name name;
  std::vector<ColumnDefinition> added_columns;
  Options properties;
};

struct AlterVirtualCluster {
  enum Action { kSet, kSuspend, kResume };
  Name name;
  Action action = kSet;
  Options options;
  bool if_exists = false;
};

// OPTIMIZE or VACUUM.
struct Maintain {
  Name table;
  bool vacuum = false;
  std::optional<int64_t> retain_ms;
};

enum class ObjectKind { kSchema, kTable, kPipe, kPipeline, kConnection, kStream, kVirtualCluster, kCatalog };

struct Drop {
  ObjectKind kind;
  Name name;
  bool if_exists = false;
  bool purge = false;
};

// REPLAY or DISCARD DEAD LETTERS, of a pipe or a pipeline.
struct CloseLetters {
  FlowSpelling spelling;
  Name name;
  bool discard = false;
  std::optional<Expr> where;
};

struct Use {
  ObjectKind kind;
  Name name;
};

struct Set {
  Option setting;
};

using Statement =
    std::variant<QueryPointer, Insert, CreateSchema, CreateTable, CreateExternalTable, CreateConnection,
                 CreateStream, CreateVirtualCluster, CreateFlow, CreateConnector, AlterFlow, CreateCatalog,
                 Maintain, AlterTable, AlterVirtualCluster, CloseLetters, Drop, Use, Set>;

// These throw kSyntax with a position.
Statement ParseStatement(std::string_view text);
QueryPointer ParseQuery(std::string_view text);
Expr ParseExpression(std::string_view text);
// Parts of a statement, for a caller that has them apart.
FlowBody ParseFlowBody(std::string_view text, FlowSpelling spelling);
StoredExpr ParseStoredExpr(std::string_view text);
PartitionEntry ParsePartitionEntry(std::string_view text);
// Text that is a name as it stands, without quotes. Gives it in lower case.
std::string CheckedName(std::string_view text);
// A type, or a list of fields such as "a INT, b STRING", which gives a struct.
Type ParseType(std::string_view text);

}  // namespace lakepipe::sql
