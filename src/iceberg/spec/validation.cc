#include "iceberg/spec/validation.h"

#include <unicode/locid.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/type_depth.h"
#include "iceberg/spec/manifest_schema.h"
#include "iceberg/spec/name_mapping.h"

namespace lakepipe::iceberg {
namespace {

// Java folds all of Unicode.
std::string Folded(const std::string& name) {
  std::string lower;
  return icu::UnicodeString::fromUTF8(name).toLower(icu::Locale::getRoot()).toUTF8String(lower);
}

// The fields by their dotted paths, as engines look them up, and all that is wrong with those.
class NameIndex {
 public:
  NameIndex(const Schema& schema, const std::vector<PartitionSpec>& specs) {
    for (const Field& column : schema.fields) {
      if (IsReservedColumn(column.name))
        faults_.insert(fmt::format("Iceberg keeps the name {} for a metadata column", column.name));
      Add(column, column.name, column.name);
    }
    for (const auto& [path, id] : short_paths_) {
      const Entry& entry = by_folded_.try_emplace(Folded(path), path, id).first->second;
      if (entry.id != id && entry.path != path) NoteTwins(entry.path, path);
    }
    for (const PartitionSpec& spec : specs) {
      std::set<std::string> in_manifests;
      for (const PartitionField& field : spec.fields) {
        if (!in_manifests.insert(AvroName(field.name)).second)
          faults_.insert(fmt::format("two partition fields are spelt {} in Avro", AvroName(field.name)));
        const auto found = by_folded_.find(Folded(field.name));
        if (found != by_folded_.end() && found->second.id != field.source_id)
          faults_.insert(fmt::format("the name {} belongs to a partition field", Excerpt(field.name)));
      }
    }
  }

  const std::set<std::string>& faults() const { return faults_; }
  bool Has(const std::string& path) const {
    const auto found = by_folded_.find(Folded(path));
    return found != by_folded_.end() && found->second.path == path;
  }

 private:
  struct Entry {
    std::string path;
    int id = 0;
  };

  // A short path leaves out the step to a struct in a list, or in a map's values.
  void Add(const Field& field, const std::string& path, const std::string& short_path) {
    if (const auto [entry, is_new] = by_folded_.try_emplace(Folded(path), path, field.id); !is_new)
      NoteTwins(entry->second.path, path);
    if (field.name.empty()) faults_.insert("a field has an empty name");
    if (field.type == TypeId::kStruct && field.children.empty())
      faults_.insert(fmt::format("the struct {} has no fields", Excerpt(path)));
    for (const Field& child : field.children) {
      const bool is_skipped =
          field.type != TypeId::kStruct && child.type == TypeId::kStruct && child.name != "key";
      const std::string child_path = path + "." + child.name;
      const std::string short_child = is_skipped ? short_path : short_path + "." + child.name;
      if (!is_skipped && short_child != child_path) short_paths_.emplace_back(short_child, child.id);
      Add(child, child_path, short_child);
    }
  }

  void NoteTwins(const std::string& one, const std::string& other) {
    faults_.insert(one == other ? fmt::format("two fields have the path {}", Excerpt(one))
                                : fmt::format("the paths {} and {} differ only in letter case", Excerpt(one),
                                              Excerpt(other)));
  }

  std::map<std::string, Entry> by_folded_;
  std::vector<Entry> short_paths_;
  std::set<std::string> faults_;
};

// A map counts twice, for its entries.
int LevelsBelow(const Field& field) {
  int levels = 0;
  for (const Field& child : field.children)
    levels = std::max(levels, LevelsBelow(child) + (field.type == TypeId::kMap ? 2 : 1));
  return levels;
}

void RequireShallow(const Schema& schema) {
  for (const Field& column : schema.fields) RequireTypeDepth(column.name, LevelsBelow(column));
}

void RequireNoNewFault(const NameIndex& index, const std::set<std::string>& known) {
  for (const std::string& fault : index.faults()) {
    if (known.contains(fault)) continue;
    throw Error(kInvalid, "other engines could not read the table, because {}", fault)
        .Hint("Give the column or field another name, in a query with AS");
  }
}

bool IsNameMapping(const Json& fields) {
  return fields.is_array() && std::ranges::all_of(fields, [](const Json& field) {
           return field.is_object() && field.value("field-id", Json(0)).is_number_integer() &&
                  field.value("names", Json::array()).is_array() &&
                  (!field.contains("fields") || IsNameMapping(field["fields"]));
         });
}

// What the property must be, if it is not.
std::string Demand(const std::string& key, const std::string& value) {
  static const Strings kReserved = SplitList(
      "uuid, snapshot-count, current-snapshot-summary, current-snapshot-id, current-snapshot-timestamp-ms, "
      "current-schema, default-partition-spec, default-sort-order, encryption.key-id, "
      "encryption.data-key-length");
  // The least that each may be.
  static const std::map<std::string, int> kInts = {{"commit.retry.num-retries", 0},
                                                   {"commit.retry.min-wait-ms", 0},
                                                   {"commit.retry.max-wait-ms", 0},
                                                   {"commit.retry.total-timeout-ms", 0},
                                                   {"commit.manifest.min-count-to-merge", 0},
                                                   {"read.split.planning-lookback", 1},
                                                   {"read.parquet.vectorization.batch-size", 1},
                                                   {"write.metadata.previous-versions-max", 0},
                                                   {"write.metadata.metrics.max-inferred-column-defaults", 0},
                                                   {"write.parquet.page-size-bytes", 1},
                                                   {"write.parquet.page-row-limit", 1},
                                                   {"write.parquet.bloom-filter-max-bytes", 1},
                                                   {"commit.status-check.num-retries", 0},
                                                   {"write.parquet.dict-size-bytes", 1},
                                                   {"write.summary.partition-limit", 0}};
  static const std::map<std::string, int> kLongs = {{"commit.manifest.target-size-bytes", 1},
                                                    {"read.split.target-size", 1},
                                                    {"read.split.metadata-target-size", 1},
                                                    {"read.split.open-file-cost", 0},
                                                    {"write.delete.target-file-size-bytes", 1}};
  // By how the key ends.
  static const std::map<std::string, Strings> kChoices = {
      {".format.default", {"parquet", "avro", "orc"}},
      {".distribution-mode", {"none", "hash", "range"}},
      {".delete.mode", {"copy-on-write", "merge-on-read"}},
      {".update.mode", {"copy-on-write", "merge-on-read"}},
      {".merge.mode", {"copy-on-write", "merge-on-read"}},
      {".isolation-level", {"serializable", "snapshot"}},
      {".delete.granularity", {"file", "partition"}},
      {".metadata.compression-codec", {"none", "gzip"}},
      {"-planning-mode", {"auto", "local", "distributed"}}};

  if (std::ranges::contains(kReserved, key)) return "left out";
  for (const auto& [numbers, most] : {std::pair(&kInts, int64_t{INT32_MAX}), {&kLongs, INT64_MAX}}) {
    const auto least = numbers->find(key);
    if (least == numbers->end()) continue;
    const int64_t number = std::ranges::all_of(value, IsDigit) ? ParseInteger(value).value_or(-1) : -1;
    if (number < least->second || number > most)
      return fmt::format("a whole number from {} to {}", least->second, most);
  }
  for (const auto& [ending, choices] : kChoices) {
    if ((key.starts_with("write.") || key.starts_with("read.")) && key.ends_with(ending) &&
        !std::ranges::contains(choices, Lower(value)))
      return "one of " + Join(choices);
  }
  if (key != kNameMappingProperty) return "";
  constexpr int kDeepestMapping = 500;
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < kDeepestMapping; };
  return IsNameMapping(Json::parse(value, shallow, false))
             ? ""
             : "a JSON array of fields with their names and ids";
}

void CheckProperty(const std::string& key, const std::string& value, const Schema& schema) {
  if (const std::string demand = Demand(key, value); !demand.empty())
    throw Error(kInvalid, "other engines would refuse the table unless its property {} is {}", key, demand);
  constexpr std::string_view kMetrics = "write.metadata.metrics.column.";
  if (key.starts_with(kMetrics) && !NameIndex(schema, {}).Has(key.substr(kMetrics.size()))) {
    throw Error(kInvalid, "the property {} names no column of the table", Excerpt(key))
        .Hint("Write the name as DESC shows it");
  }
}

}  // namespace

bool IsReservedColumn(std::string_view name) {
  static const Strings kNames =
      SplitList("_file,_pos,_deleted,_spec_id,_partition,_row_id,_last_updated_sequence_number");
  return std::ranges::contains(kNames, Lower(name));
}

void RequireReadable(const TableDefinition& definition) {
  RequireShallow(definition.schema);
  RequireNoNewFault(NameIndex(definition.schema, {definition.spec}), {});
  for (const auto& [key, value] : definition.properties) CheckProperty(key, value, definition.schema);
}

void RequireReadable(const TableMetadata& table, const TableUpdate& update) {
  if (update.schema || update.spec) {
    if (update.schema && update.last_column_id > table.last_column_id()) RequireShallow(*update.schema);
    std::vector<PartitionSpec> specs = table.specs();
    const NameIndex before(table.schema(), specs);
    if (update.spec) specs.push_back(*update.spec);
    RequireNoNewFault(NameIndex(update.schema.value_or(table.schema()), specs), before.faults());
  }
  for (const auto& [key, value] : update.properties) {
    const auto known = table.properties().find(key);
    if (known == table.properties().end() || known->second != value)
      CheckProperty(key, value, update.schema ? *update.schema : table.schema());
  }
}

}  // namespace lakepipe::iceberg
