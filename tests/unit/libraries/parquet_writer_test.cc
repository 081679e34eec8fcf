#include "iceberg/encode/parquet_writer.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>
#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <random>

#include "base/arrow/status.h"
#include "support/support.h"

// Arrow's own reader and writer are the judges.
namespace lakepipe::iceberg {
namespace {

class RandomColumns {
 public:
  explicit RandomColumns(uint64_t seed) : random_(seed) {}

  int64_t Below(int64_t count) { return static_cast<int64_t>(random_() % count); }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

  std::shared_ptr<arrow::Field> NewField(const std::string& name, int depth) {
    const auto child = [&](const char* child_name) { return NewField(child_name, depth + 1); };
    std::shared_ptr<arrow::DataType> type;
    switch (Below(depth < 3 ? 6 : 1)) {
      case 1: type = arrow::struct_({child("a"), child("b")}); break;
      case 2: type = arrow::list(child("element")); break;
      default:
        type = OneOf({arrow::boolean(), arrow::int32(), arrow::int64(), arrow::float32(), arrow::float64(),
                      arrow::utf8(), arrow::utf8(), arrow::binary(), arrow::date32(),
                      arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"), arrow::fixed_size_binary(20),
                      arrow::decimal128(9, 2), arrow::decimal128(18, 0), arrow::decimal128(25, 5)});
    }
    return arrow::field(name, type, Below(4) > 0);
  }

  // Every level has an offset, and what lies below a null is arbitrary.
  std::shared_ptr<arrow::ArrayData> NewArray(const arrow::Field& field, int64_t length) {
    const int64_t offset = Below(11);
    const int64_t total = offset + length;
    auto data = arrow::ArrayData::Make(field.type(), total, {nullptr});
    if (field.nullable()) data->buffers[0] = Bits(total, OneOf<int64_t>({0, 1, 50, 99, 100}));
    if (field.type()->id() == arrow::Type::LIST) {
      std::vector<int32_t> offsets = {0};
      while (std::ssize(offsets) <= total) offsets.push_back(offsets.back() + static_cast<int32_t>(Below(3)));
      data->child_data = {NewArray(*field.type()->field(0), offsets.back())};
      data->buffers.push_back(arrow::Buffer::FromVector(offsets));
    } else if (field.type()->id() == arrow::Type::STRUCT) {
      for (const auto& child : field.type()->fields()) data->child_data.push_back(NewArray(*child, total));
    } else {
      AddValues(*data);
    }
    return data->Slice(offset, length);
  }

 private:
  std::shared_ptr<arrow::Buffer> Bits(int64_t count, int64_t percent_set) {
    std::vector<uint8_t> bits(count / 8 + 1);
    for (int64_t i = 0; i < count; ++i) arrow::bit_util::SetBitTo(bits.data(), i, Below(100) < percent_set);
    return arrow::Buffer::FromVector(bits);
  }

  void AddValues(arrow::ArrayData& data) {
    const arrow::Type::type id = data.type->id();
    if (id == arrow::Type::BOOL) return data.buffers.push_back(Bits(data.length, 30));
    const auto distinct = OneOf<int64_t>({1, 3, 40, 700, 9000, 400'000'000});
    const auto longest_run = OneOf<int64_t>({1, 1, 4, 200});
    const auto longest_text = OneOf<int64_t>({1, 20, 300});
    std::string bytes;
    const auto add = [&](auto value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof value); };
    std::vector<int32_t> offsets = {0};
    for (int64_t i = 0, number = 0; i < data.length; ++i) {
      if (Below(longest_run) == 0) number = Below(distinct) - distinct / 2;
      const double real = number == 1 ? std::nan("") : number == -1 ? -0.0 : static_cast<double>(number) / 8;
      switch (id) {
        case arrow::Type::INT32:
        case arrow::Type::DATE32: add(static_cast<int32_t>(number)); break;
        case arrow::Type::FLOAT: add(static_cast<float>(real)); break;
        case arrow::Type::DOUBLE: add(real); break;
        case arrow::Type::DECIMAL128: add(__int128_t{number}); break;
        case arrow::Type::FIXED_SIZE_BINARY: bytes += fmt::format("{:20}", number); break;
        case arrow::Type::STRING:
        case arrow::Type::BINARY:
          if (number != 0)
            bytes += fmt::format("{}{:x>{}}", number % 2 == 0 ? "é" : "", number,
                                 1 + std::abs(number) % longest_text);
          offsets.push_back(static_cast<int32_t>(bytes.size()));
          break;
        default: add(number * 1'000'003);
      }
    }
    if (arrow::is_binary_like(id)) data.buffers.push_back(arrow::Buffer::FromVector(offsets));
    data.buffers.push_back(arrow::Buffer::FromVector(std::vector<char>(bytes.begin(), bytes.end())));
  }

  std::mt19937_64 random_;
};

std::unique_ptr<parquet::arrow::FileReader> OpenParquet(arrow::io::BufferOutputStream& sink) {
  return Unwrap(parquet::arrow::OpenFile(std::make_shared<arrow::io::BufferReader>(Unwrap(sink.Finish())),
                                         arrow::system_memory_pool()));
}

std::string DescribeStatistics(const parquet::ColumnChunkMetaData& chunk) {
  const auto statistics = chunk.statistics();
  if (!statistics) return "none";
  return fmt::format("{} values, {} nulls, '{}' to '{}'", chunk.num_values(), statistics->null_count(),
                     statistics->EncodeMin(), statistics->EncodeMax());
}

// A page's bounds and nulls are those of a file with only its rows.
std::string StatisticsByArrow(const arrow::Table& rows, int leaf) {
  const auto sink = Unwrap(arrow::io::BufferOutputStream::Create());
  Check(parquet::arrow::WriteTable(
      rows, arrow::system_memory_pool(), sink, INT32_MAX,
      parquet::WriterProperties::Builder().enable_store_decimal_as_integer()->disable_dictionary()->build()));
  return DescribeStatistics(
      *OpenParquet(*sink)->parquet_reader()->metadata()->RowGroup(0)->ColumnChunk(leaf));
}

void ExpectRightPageIndex(parquet::ParquetFileReader& file, const arrow::Table& rows, int leaf) {
  const auto indexes = file.GetPageIndexReader()->RowGroup(0);
  const auto bounds = indexes->GetColumnIndex(leaf);
  const auto pages = indexes->GetOffsetIndex(leaf)->page_locations();
  for (size_t page = 0; bounds && page < pages.size(); ++page) {
    const int64_t first = pages[page].first_row_index;
    const int64_t count =
        (page + 1 < pages.size() ? pages[page + 1].first_row_index : rows.num_rows()) - first;
    EXPECT_EQ(fmt::format("{} values, {} nulls, '{}' to '{}'", count, bounds->null_counts()[page],
                          bounds->encoded_min_values()[page], bounds->encoded_max_values()[page]),
              StatisticsByArrow(*rows.Slice(first, count), leaf));
  }
}

TEST(ParquetWriter, RandomColumnsComeBackWithTheStatisticsThatArrowGivesThem) {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    RandomColumns random(seed);
    const auto schema = arrow::schema({random.NewField("c", 0)});
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, schema->ToString()));
    const auto sink = Unwrap(arrow::io::BufferOutputStream::Create());
    const PageCodec codec =
        random.OneOf<PageCodec>({{}, {arrow::Compression::ZSTD, 1}, {arrow::Compression::SNAPPY}});
    ParquetWriter writer(schema, sink, {codec, random.Below(4) == 0, random.Below(4) == 0});
    arrow::RecordBatchVector expected;
    for (int64_t left = 1 + random.Below(4); left > 0; --left) {
      const auto length = random.OneOf<int64_t>({1, 9, 3000, 30'000});
      std::vector<int32_t> picks = {0};
      std::vector<int32_t> chosen = {0};
      for (int32_t i = 1; i < length; ++i) picks.resize(picks.size() + random.Below(3), i);
      for (int32_t i = 1; i < std::ssize(picks); ++i)
        chosen.resize(chosen.size() + std::min<int64_t>(random.Below(9), 1), i);
      const auto as_array = [](const std::vector<int32_t>& numbers) {
        return arrow::ArrayData::Make(arrow::int32(), std::ssize(numbers),
                                      {nullptr, arrow::Buffer::FromVector(numbers)});
      };
      const PickedRows rows{
          schema, std::ssize(picks), {{random.NewArray(*schema->field(0), length), as_array(picks)}}};
      writer.Write(rows, chosen);
      expected.push_back(Unwrap(arrow::compute::Take(rows.Gather(), as_array(chosen))).record_batch());
    }
    writer.Finish();

    const auto reader = OpenParquet(*sink);
    const auto found = Unwrap(reader->ReadTable());
    const auto wanted = Unwrap(arrow::Table::FromRecordBatches(expected));
    ASSERT_TRUE(found->column(0)->Equals(wanted->column(0),
                                         arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false)));
    const auto footer = reader->parquet_reader()->metadata();
    for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
      if (footer->schema()->Column(leaf)->max_repetition_level() > 0) continue;
      // Arrow's writer refuses a null in a required field, even below a null.
      if (!parquet::arrow::WriteTable(*found, arrow::system_memory_pool(),
                                      Unwrap(arrow::io::BufferOutputStream::Create()))
               .ok())
        continue;
      EXPECT_EQ(DescribeStatistics(*footer->RowGroup(0)->ColumnChunk(leaf)), StatisticsByArrow(*found, leaf));
      ExpectRightPageIndex(*reader->parquet_reader(), *found, leaf);
    }
  }
}

TEST(ParquetWriter, LargeValuesDoNotShareAPage) {
  arrow::ListBuilder lists(arrow::system_memory_pool(), std::make_shared<arrow::StringBuilder>());
  for (char letter = 'a'; letter < 'f'; ++letter) {
    Check(lists.Append());
    for (int i = 0; i < 3; ++i)
      Check(static_cast<arrow::StringBuilder*>(lists.value_builder())->Append(std::string(600'000, letter)));
  }
  const PickedRows rows{
      arrow::schema({arrow::field("c", lists.type())}), 5, {{Unwrap(lists.Finish())->data()}}};
  const auto sink = Unwrap(arrow::io::BufferOutputStream::Create());
  ParquetWriter writer(rows.schema, sink, {});
  writer.Write(rows, std::array{0, 1, 2, 3, 4});
  writer.Finish();
  const auto reader = OpenParquet(*sink);
  EXPECT_EQ(
      reader->parquet_reader()->GetPageIndexReader()->RowGroup(0)->GetOffsetIndex(0)->page_locations().size(),
      4);
  EXPECT_TRUE(Unwrap(reader->ReadTable())->column(0)->chunk(0)->Equals(arrow::MakeArray(rows.Gather(0))));
}

TEST(ParquetWriter, CountsEveryNanAndRefusesANullThatIsRequired) {
  const auto field =
      arrow::field("c", arrow::float64(), false, arrow::key_value_metadata({{"PARQUET:field_id", "7"}}));
  arrow::DoubleBuilder values;
  Check(values.AppendValues({std::nan(""), 1, std::nan(""), 1, 1, std::nan("")}));
  Check(values.AppendNull());
  const PickedRows rows{arrow::schema({field}), 7, {{Unwrap(values.Finish())->data()}}};
  ParquetWriter writer(rows.schema, Unwrap(arrow::io::BufferOutputStream::Create()), {});
  EXPECT_EQ(CodeOf([&] { writer.Write(rows, std::array{6}); }), "bad_value");
  writer.Write(rows, std::array{0, 1, 2, 3, 4, 5});
  writer.Finish();
  EXPECT_EQ(writer.nans().at(7), 3);
}

}  // namespace
}  // namespace lakepipe::iceberg
