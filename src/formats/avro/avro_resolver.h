#pragma once

#include <deque>

#include "formats/avro/avro_types.h"
#include "formats/registry/schema_history.h"

namespace lakepipe::formats {

// Tells which column each field and branch of a writer's schema belongs in. As in Avro's own resolution,
// types and fields go by their names and aliases. Not thread-safe.
class AvroResolver {
 public:
  // The way from the root to a type: each record, array or map on it, with the child that is taken.
  using Path = std::vector<std::pair<const avro::Node*, size_t>>;

  static constexpr int kWhole = -1;    // The branch goes into the column itself.
  static constexpr int kNowhere = -2;  // No part of the column stands for it.

  // `history` may be null. Both must outlive the calls below.
  AvroResolver(const WriterSchema& writer, SchemaHistory* history);

  const AvroSchema& schema() const { return schema_; }

  // For each field of the struct `column`, the record's field that fills it, or -1.
  std::vector<int> Fields(const avro::Node& record, const ValueType& column);
  // Whether `column` is a struct with a field for each branch of a union.
  static bool HasMembers(const avro::Node& type, const ValueType& column);
  // For each of Choices(type), the field of `column` that it fills, or one of the two above.
  std::vector<int> Members(const avro::Node& type, const ValueType& column, const Path& path);

 private:
  // By a scope and a name in lower case, the other names that it has had. Types have the empty scope.
  using Aliases = std::map<std::pair<std::string, std::string>, std::set<std::string>>;

  void Learn(const avro::Node& type, std::set<const avro::Node*>& seen);
  const avro::Node* Parsed(const std::shared_ptr<const WriterSchema>& schema);
  const avro::Node* Reader();
  const std::vector<const avro::Node*>& Versions();
  std::set<std::string> NamesOf(const std::string& scope, const std::string& name);
  bool IsRenamedField(const avro::Node& record, const std::string& one, const std::string& other);
  int FindBranch(const avro::Node& branch, const std::vector<const avro::Node*>& among);
  const avro::Node* Follow(const avro::Node* root, const Path& path);
  std::vector<const avro::Node*> NumberedBranches(const avro::Node& type, const ValueType& column,
                                                  const Path& path);

  const WriterSchema& writer_;
  SchemaHistory* history_;
  AvroSchema schema_;
  std::deque<AvroSchema> others_;
  std::optional<const avro::Node*> reader_;
  std::optional<std::vector<const avro::Node*>> versions_;
  Aliases aliases_;
};

}  // namespace lakepipe::formats
