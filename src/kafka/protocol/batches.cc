#include "kafka/protocol/batches.h"

#include <aws/crt/checksum/CRC.h>

#include <algorithm>

#include "kafka/protocol/wire.h"

namespace lakepipe::kafka {
namespace {

constexpr size_t kInflatedBlockBytes = (size_t{512} << 10) - RecordBuffer::kPadding;
// LZ4 needs room for one of its blocks, or it goes by way of a buffer of its own.
constexpr size_t kLeastRoom = size_t{64} << 10;
constexpr size_t kLongestVarint = 5;

constexpr size_t kSizeEnd = 12;
constexpr size_t kMagicAt = 16;
constexpr int8_t kMagic = 2;
constexpr int kCompressionBits = 0x07;
constexpr int kLogAppendTimeBit = 0x08;
constexpr int kTransactionalBit = 0x10;
constexpr int kControlBit = 0x20;

struct BatchHeader {
  int64_t base_offset = 0;
  LogPosition end;
  uint32_t crc = 0;
  std::string_view checked;  // All that the CRC covers.
  int16_t attributes = 0;
  int64_t base_timestamp = 0;
  int64_t max_timestamp = 0;
  int64_t producer = 0;
  int32_t count = 0;
  std::string_view records;
};

// Takes the first batch off `batches`, unless it is cut off.
std::optional<BatchHeader> TakeBatch(std::string_view& batches) {
  if (batches.size() <= kMagicAt) return std::nullopt;
  if (batches[kMagicAt] == 0 || batches[kMagicAt] == 1)
    throw NeedsLibrary("the topic has messages in an old format");
  if (batches[kMagicAt] != kMagic) ThrowMalformed("a batch in an unknown format");
  WireReader start(batches);
  BatchHeader header{start.Int64()};
  const auto size = start.Read<uint32_t>();
  if (size > start.rest().size()) return std::nullopt;
  batches.remove_prefix(kSizeEnd + size);

  WireReader in(start.Take(size));
  header.end.epoch = LeaderEpoch{in.Int32()};
  in.Take(sizeof kMagic);
  header.crc = in.Read<uint32_t>();
  header.checked = in.rest();
  header.attributes = in.Int16();
  // Compaction may have taken the last records, so their count does not tell where the batch ends.
  const int64_t offsets = int64_t{in.Int32()} + 1;
  header.base_timestamp = in.Int64();
  header.max_timestamp = in.Int64();
  header.producer = in.Int64();
  in.Take(sizeof(int16_t) + sizeof(int32_t));  // The producer's epoch and sequence number.
  header.count = in.Int32();
  header.records = in.rest();
  if (header.base_offset < 0 || header.count < 0 || offsets < header.count ||
      __builtin_add_overflow(header.base_offset, offsets, &header.end.offset))
    ThrowMalformed("a batch with impossible offsets");
  return header;
}

uint32_t Crc32c(std::string_view bytes) {
  return Aws::Crt::Checksum::ComputeCRC32C(
      Aws::Crt::ByteCursorFromArray(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()));
}

[[gnu::always_inline]] inline void ReadNullable(WireReader& in, Bytes& bytes) {
  if (const int64_t size = in.Varint(); size >= 0) bytes.emplace(in.Take(size));
}

std::span<const Header> ReadHeaders(WireReader& in, int64_t count, RecordBuffer& into) {
  if (count < 0 || std::cmp_greater(count, in.rest().size() / 2))
    ThrowMalformed("a record with damaged headers");
  const std::span<Header> headers = into.NewHeaders(count);
  for (Header& header : headers) {
    header.name = in.Take(std::max<int64_t>(in.Varint(), 0));
    ReadNullable(in, header.value);
  }
  return headers;
}

}  // namespace

WholeBatches SkimBatches(std::string_view batches, LogPosition from) {
  WholeBatches whole{.end = from};
  std::string_view rest = batches;
  while (const auto header = TakeBatch(rest)) {
    if (header->end.offset > whole.end.offset) whole.end = header->end;
    whole.largest_bytes = std::max(whole.largest_bytes, header->checked.size());
  }
  whole.bytes = batches.substr(0, batches.size() - rest.size());
  return whole;
}

void BatchReader::Start(FetchedPartition fetched, LogPosition from) {
  partition_ = fetched.partition;
  rest_ = fetched.batches;
  position_ = from;
  records_left_ = 0;
  coming_aborts_ = std::move(fetched.aborted);
  std::ranges::sort(coming_aborts_, std::greater());
  aborted_producers_.clear();
}

void BatchReader::OpenBatch() {
  const auto header = TakeBatch(rest_);
  if (!header) ThrowMalformed("a batch that is cut short");
  if (settings_.checks_crcs && Crc32c(header->checked) != header->crc)
    ThrowMalformed(fmt::format("a batch at offset {} that fails its CRC", header->base_offset));
  const bool log_append_time = (header->attributes & kLogAppendTimeBit) != 0;
  batch_ = {header->base_offset, header->end,
            log_append_time ? header->max_timestamp : header->base_timestamp, log_append_time};

  for (; !coming_aborts_.empty() && coming_aborts_.back().first_offset < header->end.offset;
       coming_aborts_.pop_back())
    aborted_producers_.insert(coming_aborts_.back().producer);
  const bool is_control = (header->attributes & kControlBit) != 0;
  const bool is_aborted = settings_.reads_committed && (header->attributes & kTransactionalBit) != 0 &&
                          aborted_producers_.contains(header->producer);
  if (header->count == 0 || (is_aborted && !is_control)) return CloseBatch();

  inflater_.Start(static_cast<Compression>(header->attributes & kCompressionBits), header->records);
  inflated_ = {};
  if (!is_control) {
    records_left_ = header->count;
    return;
  }
  if (IsAbortMarker()) aborted_producers_.erase(header->producer);
  CloseBatch();
}

void BatchReader::CloseBatch() {
  if (batch_.end.offset >= position_.offset) position_ = batch_.end;
}

bool BatchReader::IsAbortMarker() {
  constexpr int16_t kAbort = 0;
  WireReader record(NextRecord());
  record.Take(1);   // Attributes.
  record.Varint();  // Timestamp.
  record.Varint();  // Offset.
  WireReader key(record.Take(record.Varint()));
  key.Int16();  // Version.
  return key.Int16() == kAbort;
}

bool BatchReader::Inflate(size_t wanted) {
  while (inflated_.size() < wanted) {
    if (room_.size() < std::max(kLeastRoom, wanted - inflated_.size())) {
      const size_t capacity = std::max(kInflatedBlockBytes, wanted + kLeastRoom);
      RecordBuffer::SharedBlock block = RecordBuffer::NewSharedBlock(capacity);
      inflated_ = {block.get(), inflated_.copy(block.get(), capacity)};
      room_ = std::span(block.get(), capacity).subspan(inflated_.size());
      block_ = std::move(block);
    }
    const size_t size = inflater_.Read(room_);
    if (size == 0) return false;
    inflated_ = {room_.data() - inflated_.size(), inflated_.size() + size};
    room_ = room_.subspan(size);
  }
  return true;
}

[[gnu::always_inline]] inline std::string_view BatchReader::NextRecord() {
  if (inflated_.size() < kLongestVarint) [[unlikely]] {
    Inflate(kLongestVarint);
  }
  WireReader in(inflated_);
  const auto size = static_cast<uint64_t>(in.Varint());
  inflated_ = in.rest();
  if (size > settings_.most_record_bytes) [[unlikely]] {
    throw Error(kKafkaUnavailable, "a record has {} bytes, and the limit is {}", size,
                settings_.most_record_bytes)
        .Hint("Raise the Kafka setting receive.message.max.bytes");
  }
  if (size > inflated_.size() && !Inflate(size)) ThrowMalformed("a batch that ends inside a record");
  const std::string_view record(inflated_.data(), size);
  inflated_.remove_prefix(size);
  return record;
}

[[gnu::always_inline]] inline void BatchReader::AddRecord(std::string_view bytes, RecordBuffer& into) {
  WireReader in(bytes);
  in.Take(1);  // Attributes, of which there are none.
  const auto later_ms = static_cast<uint64_t>(in.Varint());
  const int64_t delta = in.Varint();
  if (delta < 0 || delta >= batch_.end.offset - batch_.base_offset)
    ThrowMalformed("a record outside its batch");
  const int64_t offset = batch_.base_offset + delta;
  if (offset < position_.offset) return;

  Record& record = into.AddShared(block_, bytes.size());
  record.offset = offset;
  record.timestamp_ms = static_cast<int64_t>(batch_.timestamp_ms + (batch_.log_append_time ? 0 : later_ms));
  record.partition = partition_;
  record.leader_epoch = batch_.end.epoch;
  record.log_append_time = batch_.log_append_time;
  ReadNullable(in, record.key);
  ReadNullable(in, record.value);
  if (const int64_t count = in.Varint(); count != 0) record.headers = ReadHeaders(in, count, into);
  if (!in.rest().empty()) ThrowMalformed("a record with more bytes than its parts");
  position_ = {offset + 1, batch_.end.epoch};
}

void BatchReader::Read(RecordBuffer& into, size_t records, size_t bytes) {
  while (!finished() && into.records().size() < records && into.bytes() < bytes) {
    if (records_left_ == 0) {
      OpenBatch();
      continue;
    }
    AddRecord(NextRecord(), into);
    if (--records_left_ > 0) continue;
    if (Inflate(1)) ThrowMalformed("a batch with more records than it declares");
    CloseBatch();
  }
}

}  // namespace lakepipe::kafka
