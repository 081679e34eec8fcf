#include "keys/deleted_keys.h"

#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include "base/arrow/status.h"
#include "base/calendar.h"
#include "base/clock.h"
#include "base/ids.h"
#include "iceberg/read/table_reader.h"
#include "iceberg/write/rewrite.h"
#include "iceberg/write/table_writer.h"
#include "store/table_properties.h"

namespace lakepipe::keys {
namespace {

// This is the stored format. `signature` says which columns the hash and the stamp were made of.
enum DeletedColumn { kKeyHash, kSignature, kStamp, kDeletedAt, kRowPath, kRowPosition };
const std::vector<iceberg::Field> kDeletedFields = {
    {1, "key_hash", iceberg::TypeId::kBinary}, {2, "signature", iceberg::TypeId::kString},
    {3, "stamp", iceberg::TypeId::kBinary},    {4, "deleted_at", iceberg::TypeId::kTimestampTz},
    {5, "row_path", iceberg::TypeId::kString}, {6, "row_position", iceberg::TypeId::kLong}};
constexpr const char* kFormatProperty = "lakepipe.deleted-keys.version";
constexpr int64_t kDeletedKeysVersion = 1;

std::string_view ValueAt(const arrow::RecordBatch& rows, int column, int64_t row) {
  return static_cast<const arrow::BinaryArray&>(*rows.columns()[column]).GetView(row);
}

// In the index, the time comes before the stamp.
Indexed IndexedUnder(const TableKey& key) {
  const size_t width = sizeof(int64_t) + key.stamp_bytes();
  const auto read = [width, signature = key.Signature()](const arrow::RecordBatch& rows) {
    RowKeys keys{std::vector<Hash>(rows.num_rows()), width};
    const auto* times =
        rows.column_data(kDeletedAt)->GetValues<char>(1, rows.column_data(kDeletedAt)->offset * 8);
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      const std::string_view hash = ValueAt(rows, kKeyHash, row);
      if (hash.size() == sizeof(Hash) && ValueAt(rows, kSignature, row) == signature)
        keys.hashes[row] = Hash::At(hash.data());
      keys.stamps.append(times + row * sizeof(int64_t), sizeof(int64_t)).append(ValueAt(rows, kStamp, row));
      keys.stamps.resize((row + 1) * width);
    }
    return keys;
  };
  return {key.Signature(), {0, {kDeletedFields.begin(), kDeletedFields.begin() + kRowPath}}, width, read};
}

int64_t DeletedAt(const KeyIndex::Found& found) {
  int64_t micros = 0;
  std::memcpy(&micros, found.stamp.data(), sizeof micros);
  return micros;
}

std::shared_ptr<arrow::RecordBatch> AsRows(std::span<const DeletedKeys::Entry> entries,
                                           const std::string& signature) {
  const auto schema = iceberg::ToArrow(iceberg::Schema{0, kDeletedFields});
  arrow::BinaryBuilder hashes;
  arrow::StringBuilder signatures;
  arrow::BinaryBuilder stamps;
  arrow::TimestampBuilder times(schema->field(kDeletedAt)->type(), arrow::default_memory_pool());
  arrow::StringBuilder paths;
  arrow::Int64Builder positions;
  for (const int64_t now = NowMicros(); const DeletedKeys::Entry& entry : entries) {
    Check(hashes.Append(reinterpret_cast<const char*>(&entry.key), sizeof entry.key));
    Check(signatures.Append(signature));
    Check(stamps.Append(entry.stamp));
    Check(times.Append(now));
    Check(paths.Append(entry.row.path));
    Check(positions.Append(entry.row.position));
  }
  arrow::ArrayVector columns;
  for (auto* builder :
       std::initializer_list<arrow::ArrayBuilder*>{&hashes, &signatures, &stamps, &times, &paths, &positions})
    columns.push_back(Unwrap(builder->Finish()));
  return arrow::RecordBatch::Make(schema, std::ssize(entries), std::move(columns));
}

}  // namespace

DeletedKeys::DeletedKeys(iceberg::Catalog& catalog, const iceberg::Table& owner, KeyIndex index)
    : catalog_(catalog),
      name_{"system", "deleted_keys_" + Digest(owner.metadata->uuid()).substr(0, 16)},
      comment_("The keys that " + owner.name.ToString() + " has lately lost"),
      index_(std::move(index)) {}

void DeletedKeys::Follow(const TableKey& key) {
  since_micros_ = NowMicros() - std::min(key.within_ms, NowMillis()) * 1000;
  const bool was_there = std::exchange(table_, catalog_.FindTable(name_)).has_value();
  if (!table_) return was_there ? index_.Clear() : void();
  if (table_->metadata->IntegerProperty(kFormatProperty, 0) != kDeletedKeysVersion)
    throw Error(kUnsupported, "table {} was written by a newer release", name_.ToString());
  index_.Follow(*table_, iceberg::CurrentManifests(*table_), IndexedUnder(key));
}

iceberg::Table DeletedKeys::OpenOrCreate() try {
  if (auto table = catalog_.FindTable(name_)) return *std::move(table);
  const iceberg::PartitionField by_day{
      kDeletedFields[kDeletedAt].id, iceberg::kFirstPartitionFieldId, "day", {iceberg::Transform::kDay}};
  return catalog_.CreateTable(name_, {.schema = {0, kDeletedFields},
                                      .spec = {0, {by_day}},
                                      .properties = {{store::kCreatedBy, "system"},
                                                     {"comment", comment_},
                                                     {kFormatProperty, std::to_string(kDeletedKeysVersion)}},
                                      .last_column_id = kDeletedFields.back().id});
} catch (const Error& error) {
  if (error.code() != kAlreadyExists) throw;
  return catalog_.FindTable(name_).value();
}

void DeletedKeys::Add(std::span<const Entry> entries, const TableKey& key, MemoryBudget& memory) {
  if (entries.empty()) return;
  const iceberg::Table table = OpenOrCreate();
  iceberg::TableWriter writer(table, memory);
  writer.Write(AsRows(entries, key.Signature()));
  const std::vector<iceberg::DataFile> added = writer.Finish();
  const int64_t first_day = FloorDivide(NowMillis() - key.within_ms, kMicrosPerDay / 1000);
  iceberg::ScanPlanner planner;
  const auto plan = [&](const iceberg::Table& head, const std::vector<iceberg::Manifest>& manifests) {
    iceberg::FileChange change{"append", added};
    for (const iceberg::ScanFile& file : planner.Plan(head, manifests).files) {
      if (std::get<int64_t>(file.partition.at(0)) >= first_day) continue;
      change.operation = "overwrite";
      change.removed.push_back(file);
    }
    return change;
  };
  iceberg::CommitFiles(table, plan, {});
}

void DeletedKeys::Drop() {
  index_.Clear();
  if (const auto table = catalog_.FindTable(name_)) catalog_.DropTable(*table, true);
}

std::string_view DeletedKeys::Lookup::StampOf(const Hash& key) {
  std::string_view highest;
  for (const KeyIndex::Found& found : lookup_.Find(key)) {
    if (DeletedAt(found) >= keys_.since_micros_)
      highest = std::max(highest, std::string_view(found.stamp).substr(sizeof(int64_t)));
  }
  return highest;
}

std::optional<DeletedKeys::StoredRow> DeletedKeys::Lookup::RowOf(const Hash& key) {
  const auto all = lookup_.Find(key);
  if (all.empty()) return std::nullopt;
  const Place place = std::ranges::max_element(all, {}, DeletedAt)->place;
  iceberg::Positions wanted;
  wanted.Add(place.position);
  const auto row = iceberg::ReadRowsAt(*keys_.table_->io, keys_.index_.files()[place.file],
                                       {0, {kDeletedFields[kRowPath], kDeletedFields[kRowPosition]}}, wanted);
  return StoredRow{std::string(ValueAt(*row, 0, 0)), row->column_data(1)->GetValues<int64_t>(1)[0]};
}

}  // namespace lakepipe::keys
