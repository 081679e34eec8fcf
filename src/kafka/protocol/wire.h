#pragma once

#include <bit>
#include <cstring>
#include <string>

#include "base/error.h"
#include "kafka/record.h"

// The primitive types of Kafka's protocol. "Compact" ones have a varint for their length.
namespace lakepipe::kafka {

[[noreturn]] [[gnu::cold]] inline void ThrowMalformed(std::string_view what) {
  throw Error(kKafkaUnavailable, "the broker sent {}", what);
}

// Never reads beyond its bytes, which must outlive what it returns.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  [[gnu::always_inline]] std::string_view Take(uint64_t size) {
    if (size > rest_.size()) ThrowMalformed("data that is cut short");
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <typename Integer>
  Integer Read() {
    Integer value = 0;
    std::memcpy(&value, Take(sizeof value).data(), sizeof value);
    return std::byteswap(value);
  }
  int16_t Int16() { return Read<int16_t>(); }
  int32_t Int32() { return Read<int32_t>(); }
  int64_t Int64() { return Read<int64_t>(); }

  [[gnu::always_inline]] uint64_t Unsigned() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(Take(1)[0]);
      value |= static_cast<uint64_t>(byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    ThrowMalformed("a number without an end");
  }
  [[gnu::always_inline]] int64_t Varint() {
    const uint64_t zigzag = Unsigned();
    return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
  }

  // A null one is empty.
  std::string_view String() { return Take(std::max<int16_t>(Int16(), 0)); }
  std::string_view CompactBytes() { return Take(CompactCount()); }
  // Of an array's items, each of which takes a byte at least.
  size_t CompactCount() {
    const uint64_t count = std::max<uint64_t>(Unsigned(), 1) - 1;
    if (count > rest_.size()) ThrowMalformed("data that is cut short");
    return count;
  }

  // Calls `take` with the number and a reader of each tagged field.
  template <typename TakeTag>
  void Tags(const TakeTag& take) {
    for (uint64_t left = Unsigned(); left > 0; --left) {
      const uint64_t tag = Unsigned();
      take(tag, WireReader(Take(Unsigned())));
    }
  }
  void SkipTags() {
    Tags([](uint64_t, WireReader) {});
  }

 private:
  std::string_view rest_;
};

class WireWriter {
 public:
  const std::string& bytes() const { return bytes_; }

  template <typename Integer>
  WireWriter& Write(Integer value) {
    value = std::byteswap(value);
    return Raw({reinterpret_cast<const char*>(&value), sizeof value});
  }
  WireWriter& Int8(int8_t value) { return Write(value); }
  WireWriter& Int16(int16_t value) { return Write(value); }
  WireWriter& Int32(int32_t value) { return Write(value); }
  WireWriter& Int64(int64_t value) { return Write(value); }
  WireWriter& Unsigned(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }
  WireWriter& Raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }
  WireWriter& String(std::string_view text) { return Int16(static_cast<int16_t>(text.size())).Raw(text); }
  WireWriter& Sized(std::string_view bytes) { return Int32(static_cast<int32_t>(bytes.size())).Raw(bytes); }
  WireWriter& CompactCount(size_t count) { return Unsigned(count + 1); }
  WireWriter& CompactBytes(std::string_view bytes) { return CompactCount(bytes.size()).Raw(bytes); }
  WireWriter& NoTags() { return Unsigned(0); }

 private:
  std::string bytes_;
};

}  // namespace lakepipe::kafka
