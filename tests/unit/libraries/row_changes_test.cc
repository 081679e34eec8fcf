#include <arrow/api.h>
#include <fmt/ranges.h>

#include <random>

#include "base/arrow/status.h"
#include "base/text.h"
#include "iceberg/catalog/catalog.h"
#include "iceberg/io/deletion_vectors.h"
#include "iceberg/spec/schema.h"
#include "iceberg/write/sorter.h"
#include "support/support.h"

namespace lakepipe::iceberg {
namespace {

TEST(DeletionVector, HasJavasBytesAndIsCheckedOnReading) {
  const TemporaryDirectory folder;
  Positions deleted;
  for (const int position : {9, 1, 3, 5, 7}) deleted.Add(position);
  VectorFile puffin;
  DataFile entry = puffin.Add("data.parquet", deleted);
  std::string bytes = puffin.Serialize();
  const std::string blob = bytes.substr(*entry.content_offset, *entry.content_bytes);
  EXPECT_EQ(
      fmt::format("{:02x}", fmt::join(std::vector<uint8_t>(blob.begin(), blob.end()), "")),
      "0000002ad1d339640100000000000000000000003a30000001000000000004001000000001000300050007000900b3fb20be");

  entry.bytes = std::ssize(bytes);
  const auto io = NewLocalFileIo();
  io->Write(entry.path = "file://" + folder.path + "/whole.puffin", bytes);
  EXPECT_EQ(ReadVector(*io, entry).Within(2, 9), (std::vector<int64_t>{3, 5, 7}));
  bytes[*entry.content_offset + *entry.content_bytes - 6] ^= 2;
  io->Write(entry.path = "file://" + folder.path + "/damaged.puffin", bytes);
  EXPECT_EQ(CodeOf([&] { ReadVector(*io, entry); }), "corrupt");
}

TEST(SortRows, IsStableWhateverFitsInMemoryAndLeavesNoFile) {
  const TemporaryDirectory folder;
  const Schema schema{0, {{1, "key", TypeId::kLong}, {2, "arrival", TypeId::kLong}}};
  const auto catalog = NewSqlCatalog("test", ":memory:", "file://" + folder.path, NewLocalFileIo());
  const Table table = catalog->CreateTable(
      {"s", "t"}, {.schema = schema, .last_column_id = 2, .sort_order = {1, {{1, {}, true, true}}}});
  using Pair = std::pair<std::optional<int64_t>, int64_t>;
  std::vector<Pair> rows;
  for (std::mt19937 random(GTEST_FLAG_GET(random_seed)); rows.size() < 7000;)
    rows.emplace_back(random() % 20 == 0 ? std::nullopt : std::optional(random() % 300), rows.size());
  std::vector<Pair> expected = rows;
  std::ranges::stable_sort(expected, std::greater(),
                           [](const Pair& row) { return row.first.value_or(INT64_MAX); });

  for (const int64_t memory_bytes : {1, 100'000, 100'000'000}) {
    auto next = rows.begin();
    const RowStream input = [&]() -> std::shared_ptr<arrow::RecordBatch> {
      if (next == rows.end()) return nullptr;
      arrow::Int64Builder keys;
      arrow::Int64Builder arrivals;
      for (; keys.length() < 100; ++next) {
        Check(keys.AppendOrNull(next->first));
        Check(arrivals.Append(next->second));
      }
      return arrow::RecordBatch::Make(ToArrow(schema), 100,
                                      {Unwrap(keys.Finish()), Unwrap(arrivals.Finish())});
    };
    std::vector<Pair> sorted;
    SortRows(table, schema, memory_bytes, input, [&](const auto& batch) {
      const auto column = [&](int i) {
        return std::static_pointer_cast<arrow::Int64Array>(batch->column(i));
      };
      for (int64_t row = 0; row < batch->num_rows(); ++row)
        sorted.emplace_back((*column(0))[row], column(1)->Value(row));
    });
    EXPECT_EQ(sorted, expected) << memory_bytes;
    for (const auto& file : std::filesystem::recursive_directory_iterator(folder.path))
      EXPECT_NE(file.path().extension(), ".parquet");
  }
}

}  // namespace
}  // namespace lakepipe::iceberg
