#pragma once

#include <map>
#include <optional>

#include "kafka/broker.h"
#include "sql/statement.h"
#include "store/names.h"

// What users have defined. Progress is not here: it is in the tables.
namespace lakepipe::store {

using Options = std::map<std::string, std::string>;

struct Definition {
  ObjectName name;
  std::string id;
  std::string creator;
  std::string comment;
  int64_t created_ms = 0;
  int64_t modified_ms = 0;
};

// A table by name and identity, since a name can be used again.
struct TableLink {
  ObjectName name;
  std::string uuid;
  ObjectName next_name;  // While it is being renamed, it has one of the two.
};

// A source or a sink.
struct Connector : Definition {
  static constexpr std::string_view kKind = "connector table";

  bool is_source = false;
  Options options;
  std::vector<sql::ColumnDefinition> columns;
  std::vector<sql::PartitionEntry> partitioning;
  ObjectName table;        // A sink's.
  bool inferred = false;   // A source's columns came from its topic.
  int64_t generation = 0;  // Raised when a replacement declares other columns.
};

struct View : Definition {
  static constexpr std::string_view kKind = "view";
  std::string text;  // A query, in which every table has its full name.
  Strings outputs;   // What the query called its columns when the view was made.
  Strings columns;   // What the view calls them.
};

// An Iceberg REST catalog.
struct Catalog : Definition {
  static constexpr std::string_view kKind = "catalog";

  Options settings;
};

struct Connection : Definition {
  static constexpr std::string_view kKind = "connection";
  std::string brokers;
  Options kafka_options;
};

struct ExternalTable : Definition {
  static constexpr std::string_view kKind = "external table";
  std::string connection;
  Options options;
  Strings column_names;
  std::string headers_type;  // If it is declared as another than the record's own.
};

struct Stream : Definition {
  static constexpr std::string_view kKind = "table stream";
  ObjectName table;
  // The position is in `holder`, once that has one for this generation. Until then it is `offsets`.
  TableLink holder;
  int64_t generation = 0;
  kafka::Offsets offsets;
  std::string topic_id;
};

struct VirtualCluster : Definition {
  static constexpr std::string_view kKind = "virtual cluster";
  int threads = 0;  // 0 is the machine's cores.
  std::string type = "GENERAL";
  int64_t auto_suspend_seconds = 0;
  bool auto_resume = true;
  bool suspended = false;
};

}  // namespace lakepipe::store
