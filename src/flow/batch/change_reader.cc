#include "flow/batch/change_reader.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/arrow/take.h"
#include "formats/change_format.h"

namespace lakepipe::flow {
namespace {

using formats::ChangeKind;

// Debezium sends a change of key as a delete and a create, each of which names the other's key.
constexpr std::string_view kNewKeyHeader = "__debezium.newkey";
constexpr std::string_view kOldKeyHeader = "__debezium.oldkey";

query::Plan PlanOfKeys(query::Plan plan) {
  plan.bypassing_columns.clear();
  plan.used_records.clear();
  if (!plan.format) return plan;
  formats::MessageFormat format = *plan.format;
  format.growth.reset();
  format.required.clear();
  if (format.changes) {
    formats::ChangeFormat changes = *format.changes;
    changes.image = formats::ChangeFormat::kRemoved;
    format.changes = std::make_shared<const formats::ChangeFormat>(std::move(changes));
  }
  plan.format = std::make_shared<const formats::MessageFormat>(std::move(format));
  return plan;
}

}  // namespace

ChangeReader::ChangeReader(query::Engine& engine, const Spec& spec, const query::Plan& plan,
                           const iceberg::Table& target, keys::TableKey key)
    : key_(std::move(key)), skips_truncates_(spec.skips_truncates), plan_(plan) {
  if (plan.key_sql.empty()) return;
  const iceberg::Schema needed = key_.Columns();
  arrow::FieldVector fields;
  for (const iceberg::Field& field : target.metadata->schema().fields) {
    if (std::ranges::contains(needed.fields, field.id, &iceberg::Field::id))
      fields.push_back(iceberg::ToArrow(field)->WithNullable(true));
  }
  fields.push_back(arrow::field("record", arrow::int32()));
  prepared_ = query_.emplace(engine, PlanOfKeys(plan), spec.topic, spec.time_zone)
                  .Prepare(plan.key_sql, arrow::schema(fields));
}

std::map<int32_t, StampedKey> ChangeReader::KeysOf(Records records, const std::vector<int32_t>& chosen,
                                                   query::Rejections& failures) {
  std::map<int32_t, StampedKey> found;
  if (chosen.empty() || !query_) return found;
  std::vector<kafka::Record> some;
  some.reserve(chosen.size());
  for (const int32_t index : chosen) some.push_back(records[index]);
  const auto accept = [&](const RowBatches& batches, Records part, query::Rejections& rejected) {
    for (const auto& batch : batches) {
      std::vector<int32_t> good;
      for (int32_t row = 0; row < batch->num_rows(); ++row) {
        if (!rejected.contains(RecordsOf(*batch)[row])) good.push_back(row);
      }
      const keys::RowKeys keys = key_.Read(*TakeRows(batch, good));
      for (size_t i = 0; i < good.size(); ++i)
        found[chosen[part.data() - some.data() + RecordsOf(*batch)[good[i]]]] = {keys.hashes[i],
                                                                                 std::string(keys.stamp(i))};
    }
  };
  for (auto& [index, reason] : query_->RunRowWise(*prepared_, some, accept))
    failures.try_emplace(chosen[index], std::move(reason));
  return found;
}

// Each is read as the key of a tombstone.
std::map<int32_t, StampedKey> ChangeReader::KeysInHeader(Records records, const std::vector<int32_t>& chosen,
                                                         std::string_view header) {
  kafka::RecordBuffer tombstones;
  std::vector<int32_t> origins;
  std::vector<int32_t> all;
  for (const int32_t index : chosen) {
    const auto found = std::ranges::find(records[index].headers, header, &kafka::Header::name);
    if (found == records[index].headers.end() || !found->value) continue;
    tombstones.Add({.partition = records[index].partition, .key = found->value});
    all.push_back(static_cast<int32_t>(origins.size()));
    origins.push_back(index);
  }
  query::Rejections ignored;
  std::map<int32_t, StampedKey> keys;
  for (auto& [index, key] : KeysOf(tombstones.records(), all, ignored)) keys[origins[index]] = std::move(key);
  return keys;
}

// The tombstone after a delete is only for Kafka's compaction, and unlike the delete it does not say when.
bool ChangeReader::IsSkipped(const kafka::Record& record, ChangeKind::Op op) {
  const auto before =
      just_deleted_.empty() ? decltype(just_deleted_)::node_type() : just_deleted_.extract(record.partition);
  if (op == ChangeKind::kDelete && record.value && record.key) just_deleted_[record.partition] = *record.key;
  const bool repeats_delete = !record.value && before && before.mapped() == record.key;
  return repeats_delete || op == ChangeKind::kNothing || (op == ChangeKind::kTruncate && skips_truncates_);
}

std::optional<std::vector<int>> ChangeReader::KeptColumns(const std::vector<int>& unsent,
                                                          std::string& reason) const {
  const formats::MessageFormat& format = *plan_.format;
  const auto is_among = [](const std::vector<int>& columns, int input) {
    return std::ranges::contains(columns, input - query::RecordSource::kFirstDecodedColumn);
  };
  const auto is_unsent = [&](int input) { return is_among(unsent, input); };
  const auto is_unchanged = [&](int input) {
    return is_unsent(input) || is_among(format.changes->key_columns, input);
  };
  const auto refuse = [&](const std::set<int>& inputs, const std::string& user) {
    reason = fmt::format(
        "field {} was not sent, since it has not changed, and {} needs it; set REPLICA IDENTITY FULL",
        format.columns
            .names[*std::ranges::find_if(inputs, is_unsent) - query::RecordSource::kFirstDecodedColumn],
        user);
    return std::nullopt;
  };
  if (std::ranges::any_of(plan_.condition_inputs, is_unsent))
    return refuse(plan_.condition_inputs, "a condition of the query");
  std::vector<int> kept;
  for (int column = 0; column < std::ssize(plan_.column_inputs); ++column) {
    const std::set<int>& inputs = plan_.column_inputs[column];
    if (std::ranges::none_of(inputs, is_unsent)) continue;
    const std::string& name = plan_.columns[column].name;
    const bool is_sequence = key_.sequence && EqualsIgnoreCase(key_.sequence->name, name);
    if (is_sequence || !std::ranges::all_of(inputs, is_unchanged))
      return refuse(inputs, "the column " + name);
    kept.push_back(column);
  }
  return kept;
}

void ChangeReader::Read(Records records, int32_t first, const query::RecordSource& input,
                        const RowBatches& rows, query::Rejections& rejections, Changes& changes) {
  const std::vector<ChangeKind>& kinds = input.changes();
  changes.are_keyed_by_row = plan_.format->changes->key.encoding != formats::KeyFormat::kNone;
  std::map<int32_t, Changes::Unsent> unsent;
  std::vector<int32_t> partial;
  for (const auto& [index, columns] : input.unsent()) {
    std::string reason;
    auto kept = KeptColumns(columns, reason);
    if (!kept) rejections[index] = std::move(reason);
    if (!kept || kept->empty()) continue;
    const auto is_passed_on = [&](int column) { return plan_.bypassing_columns.contains(column); };
    unsent[index] = {.columns = *kept, .are_passed_on = std::ranges::all_of(*kept, is_passed_on)};
    partial.push_back(index);
  }
  std::vector<bool> has_row(records.size());
  for (const auto& batch : rows) {
    for (const int32_t record : RecordsOf(*batch)) has_row[record] = true;
  }

  // A change that the query filters out may have passed before.
  std::vector<int32_t> removing;
  for (int32_t i = 0; i < std::ssize(kinds); ++i) {
    if (IsSkipped(records[i], kinds[i].op)) {
      changes.tombstones += records[i].value ? 0 : 1;
      if (!records[i].value) rejections.erase(i);
    } else if (kinds[i].op == ChangeKind::kTruncate) {
      changes.truncates.push_back(first + i);
      ++changes.deletes;
    } else if ((!has_row[i] || kinds[i].changes_key) && !rejections.contains(i)) {
      removing.push_back(i);
    }
  }
  auto new_keys = KeysInHeader(records, removing, kNewKeyHeader);
  for (const auto& [index, key] : KeysInHeader(records, partial, kOldKeyHeader))
    unsent[index].former_key = key.hash;
  for (auto& [index, key] : KeysOf(records, removing, rejections)) {
    if (unsent.contains(index)) unsent[index].former_key = key.hash;
    if (kinds[index].may_be_made_up && key_.IsZero(key.stamp)) key.stamp.clear();
    changes.removals.push_back({first + index, key.hash, std::move(key.stamp),
                                new_keys.contains(index) ? new_keys[index].hash : keys::Hash()});
    changes.deletes += kinds[index].op == ChangeKind::kDelete ? 1 : 0;
  }
  for (auto& [index, one] : unsent) changes.unsent[first + index] = std::move(one);
}

}  // namespace lakepipe::flow
