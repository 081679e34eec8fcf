#include "query/sources/record_source.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/builder_time.h>

#include <algorithm>
#include <set>

#include "base/arrow/status.h"
#include "base/limits.h"
#include "base/text.h"
#include "query/types.h"

namespace lakepipe::query {
namespace {

using kafka::Record;
using Records = std::span<const Record>;
using ArrayPointer = std::shared_ptr<arrow::Array>;

static_assert(kafka::RecordBuffer::kPadding >= formats::JsonReader::kPadding);

constexpr size_t kChunkBytes = 16 * limits::kMiB;

arrow::MemoryPool* Pool() { return arrow::system_memory_pool(); }

template <typename Builder, typename Get>
ArrayPointer Build(Builder builder, Records records, const Get& get) {
  Check(builder.Reserve(std::ssize(records)));
  for (const Record& record : records) {
    const auto value = std::optional(get(record));
    Check(value ? builder.Append(*value) : builder.AppendNull());
  }
  return Unwrap(builder.Finish());
}

ArrayPointer BuildHeaders(Records records) {
  const auto names = std::make_shared<arrow::StringBuilder>(Pool());
  const auto values = std::make_shared<arrow::BinaryBuilder>(Pool());
  arrow::MapBuilder builder(Pool(), names, values);
  std::vector<std::pair<std::string, kafka::Bytes>> entries;
  for (const Record& record : records) {
    // A map has each key once, so of repeated headers the last counts, as in Java's lastHeader.
    entries.clear();
    for (const kafka::Header& header : record.headers) {
      std::string name = IsUtf8(header.name) ? std::string(header.name) : Excerpt(header.name, SIZE_MAX);
      std::erase_if(entries, [&](const auto& entry) { return entry.first == name; });
      entries.emplace_back(std::move(name), header.value);
    }
    Check(builder.Append());
    for (const auto& [name, value] : entries) {
      Check(names->Append(name));
      Check(value ? values->Append(*value) : values->AppendNull());
    }
  }
  return Unwrap(builder.Finish());
}

Records NextChunk(Records rest) {
  size_t count = 0;
  for (size_t bytes = 0; count < rest.size() && count < kChunkRows && bytes < kChunkBytes; ++count) {
    bytes += rest[count].value.value_or("").size();
  }
  return rest.first(count);
}

}  // namespace

const std::vector<Column>& RecordSource::KafkaColumns() {
  static const std::vector<Column> kColumns = {{"topic", Type::kString},
                                               {"partition", Type::kInt},
                                               {"offset", Type::kBigInt},
                                               {"timestamp", Type::kTimestamp},
                                               {"timestamp_type", Type::kString},
                                               {"headers", Type::Map(Type::kString, Type::kBinary)},
                                               {"key", Type::kBinary},
                                               {"value", Type::kBinary}};
  return kColumns;
}

ArrayPointer KafkaColumn(int column, std::string_view topic, Records records) {
  switch (column) {
    case 0: return Build(arrow::StringBuilder(Pool()), records, [&](const Record&) { return topic; });
    case 1:
      return Build(arrow::Int32Builder(Pool()), records,
                   [](const Record& record) { return record.partition; });
    case 2:
      return Build(arrow::Int64Builder(Pool()), records, [](const Record& record) { return record.offset; });
    case 3:
      return Build(arrow::TimestampBuilder(arrow::timestamp(arrow::TimeUnit::MICRO), Pool()), records,
                   [](const Record& record) {
                     const bool known = record.timestamp_ms >= 0 && record.timestamp_ms < INT64_MAX / 1000;
                     return known ? std::optional(record.timestamp_ms * 1000) : std::nullopt;
                   });
    case 4:
      return Build(arrow::StringBuilder(Pool()), records, [](const Record& record) {
        return std::string_view(record.log_append_time ? "LogAppendTime" : "CreateTime");
      });
    case 5: return BuildHeaders(records);
    default:
      return Build(arrow::BinaryBuilder(Pool()), records, [&](const Record& record) {
        return column == RecordSource::kKeyColumn ? record.key : record.value;
      });
  }
}

RecordSource::RecordSource(std::string topic, std::vector<formats::JsonField> fields,
                           std::shared_ptr<const formats::MessageFormat> format, const TimeZone& zone,
                           std::vector<int> kept)
    : topic_(std::move(topic)),
      fields_(std::move(fields)),
      format_(std::move(format)),
      zone_(zone),
      kept_(std::move(kept)) {}

void RecordSource::set_records(Records records) {
  records_ = records;
  decoded_.clear();
  undecodable_.clear();
  strays_.clear();
}

std::map<int, formats::DecodedField> RecordSource::Decode(Records records, const std::vector<int>& wanted) {
  if (wanted.empty()) return {};
  if (!decoders_.contains(wanted)) {
    std::vector<formats::JsonField> fields;
    fields.reserve(wanted.size());
    for (const int index : wanted) fields.push_back(fields_[index]);
    decoders_.try_emplace(wanted, fields, zone_);
  }
  formats::JsonDecoder& decoder = decoders_.at(wanted);

  for (const Record& record : records) decoder.Add(record.value);
  std::map<int, formats::DecodedField> decoded;
  for (formats::DecodedField& field : decoder.Finish())
    decoded.emplace(wanted[decoded.size()], std::move(field));
  return decoded;
}

void RecordSource::DecodeDeclared(const std::vector<int>& wanted) {
  auto& decoder = message_decoders_[wanted];
  if (!decoder) decoder = formats::NewDecoder(*format_, wanted, zone_);
  messages_.clear();
  for (const Record& record : records_) messages_.push_back(MessageOf(record));
  formats::DecodedRows rows = decoder->Decode(messages_);
  for (const int column : wanted) decoded_[column] = {rows.columns[column]};
  undecodable_.merge(rows.problems);
  strays_.merge(rows.strays);
}

std::vector<Type> RecordSource::types() const {
  std::vector<Type> types;
  for (const Column& column : KafkaColumns()) types.push_back(column.type);
  types.emplace_back(Type::kInt);
  for (const formats::JsonField& field : fields_)
    types.insert(types.end(), {SqlType({.scalar = field.type}), Type::kString});
  if (!has_declared_columns()) return types;
  for (const formats::ValueType& column : format_->columns.children) types.push_back(SqlType(column));
  return types;
}

Cursor RecordSource::Open(const std::vector<int>& columns) {
  const int stride = has_declared_columns() ? 1 : 2;
  std::set<int> used(kept_.begin(), kept_.end());
  for (const int column : columns) {
    if (column >= kFirstDecodedColumn) used.insert((column - kFirstDecodedColumn) / stride);
  }
  // Kept fields are needed for all records at once. Otherwise one chunk at a time takes less memory.
  const std::vector<int> wanted(used.begin(), used.end());
  if (has_declared_columns()) {
    DecodeDeclared(wanted);
  } else if (!kept_.empty()) {
    decoded_ = Decode(records_, wanted);
  }

  return [this, columns, wanted, stride, whole = decoded_, all = records_,
          rest = records_]() mutable -> std::optional<Chunk> {
    if (rest.empty()) return std::nullopt;
    const Records records = NextChunk(rest);
    rest = rest.subspan(records.size());
    const auto decoded = whole.empty() ? Decode(records, wanted) : whole;
    const int64_t first = whole.empty() ? 0 : records.data() - all.data();
    Chunk chunk{std::ssize(records)};
    for (const int column : columns) {
      if (column < kIndexColumn) {
        chunk.columns.push_back(KafkaColumn(column, topic_, records));
      } else if (column == kIndexColumn) {
        chunk.columns.push_back(Build(arrow::Int32Builder(Pool()), records, [&](const Record& record) {
          return static_cast<int32_t>(&record - all.data());
        }));
      } else {
        const formats::DecodedField& field = decoded.at((column - kFirstDecodedColumn) / stride);
        chunk.columns.push_back(((column - kFirstDecodedColumn) % stride == 0 ? field.values : field.problems)
                                    ->Slice(first, chunk.rows));
      }
    }
    return chunk;
  };
}

bool SplitMessages(const formats::MessageFormat& format, Records records, std::vector<Record>& pieces,
                   std::vector<int32_t>& origins) {
  if (format.as_struct) return false;
  if (!format.lines &&
      std::ranges::all_of(records, [](const Record& record) { return record.value.has_value(); }))
    return false;
  for (int32_t i = 0; i < std::ssize(records); ++i) {
    if (!records[i].value) continue;
    const auto add = [&](std::string_view bytes) {
      pieces.emplace_back(records[i]).value = bytes;
      origins.push_back(i);
    };
    if (!format.lines) add(*records[i].value);
    for (std::string_view rest = format.lines ? *records[i].value : ""; !rest.empty();) {
      std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      if (line.ends_with('\r')) line.remove_suffix(1);
      if (!Trim(line).empty()) add(line);
    }
  }
  return true;
}

formats::Message MessageOf(const Record& record) {
  formats::Message message{record.value};
  for (const kafka::Header& header : record.headers) {
    if (header.name == "__value_schema_id") message.schema_header = header.value.value_or("");
  }
  return message;
}

}  // namespace lakepipe::query
