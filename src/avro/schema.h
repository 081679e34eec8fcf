#pragma once

#include <cstring>
#include <deque>
#include <map>
#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace lakepipe::avro {

// One type of a schema. Named types are shared, so they can form cycles.
struct Node {
  enum Kind {
    kNull,
    kBoolean,
    kInt,
    kLong,
    kFloat,
    kDouble,
    kBytes,
    kString,
    kFixed,
    kEnum,
    kRecord,
    kArray,
    kMap,
    kUnion
  };

  Kind kind = kNull;
  std::string logical_type;
  int precision = 0;
  int scale = 0;
  // Kafka Connect's logical type, and its parameters.
  std::string connect_name;
  std::map<std::string, std::string> connect_parameters;
  size_t size = 0;                    // Of a fixed.
  std::vector<std::string> names;     // A record's fields; an enum's symbols.
  std::vector<int> field_ids;         // Iceberg's, for a record's fields.
  std::vector<const Node*> children;  // Fields, branches, or the one type of items or values.
  std::string full_name;              // Of a record, an enum or a fixed. It always has a dot.
  std::vector<std::string> aliases;   // Of that name, as written.
  std::vector<std::vector<std::string>> field_aliases;

  bool is_named() const { return kind == kFixed || kind == kEnum || kind == kRecord; }
  bool is_collection() const { return kind == kArray || kind == kMap; }
  bool is_nested() const { return kind == kRecord || is_collection() || kind == kUnion; }
};

// As the specification has it.
std::string_view NameOf(Node::Kind kind);

class Schema {
 public:
  // It may use the names that earlier calls defined. Throws kCorrupt.
  const Node& Parse(const std::string& text);

 private:
  const Node& Compile(const Json& json, const std::string& name_space, int depth);

  std::deque<Node> nodes_;
  std::map<std::string, const Node*> named_;
};

// Reads Avro's binary encoding. Throws kCorrupt.
class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes), items_left_(bytes.size() + kEmptyItems) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  [[gnu::always_inline]] std::string_view Take(uint64_t count) {
    if (count > rest_.size()) Refuse("Avro data ends early");
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  [[gnu::always_inline]] int64_t Long() {
    uint64_t zigzag = 0;
    for (int shift = 0; shift < 70; shift += 7) {
      const auto byte = static_cast<unsigned char>(Take(1)[0]);
      zigzag |= static_cast<uint64_t>(byte & 0x7F) << shift;
      if (byte < 0x80) return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
    }
    Refuse("an Avro integer is too long");
  }

  [[gnu::always_inline]] std::string_view Bytes() { return Take(Long()); }

  template <typename Float>
  Float Floating() {
    Float value;
    std::memcpy(&value, Take(sizeof value).data(), sizeof value);
    return value;
  }

  // Items of no size aside, each takes a byte. A larger count would only exhaust memory or time.
  void RequireRoomFor(uint64_t items) {
    if (items > items_left_) throw Error(kCorrupt, "an Avro block claims {} items", items);
    items_left_ -= items;
  }

  // Starts the next block of an array or a map. 0 at the end.
  uint64_t BlockItems() {
    const int64_t count = Long();
    if (count < 0) Long();
    const uint64_t items = count < 0 ? -static_cast<uint64_t>(count) : count;
    RequireRoomFor(items);
    return items;
  }

  template <typename ReadItem>
  void Blocks(const ReadItem& read_item) {
    while (uint64_t items = BlockItems()) {
      while (items-- > 0) read_item();
    }
  }

  // Of a union or an enum.
  [[gnu::always_inline]] size_t Index(size_t count) {
    const auto index = static_cast<uint64_t>(Long());
    if (index >= count) RefuseChoice(static_cast<int64_t>(index));
    return index;
  }

  void Skip(const Node& type, int depth = 0);

 private:
  // Apart, so that the readers above stay small.
  [[noreturn]] [[gnu::noinline]] static void Refuse(const char* why) { throw Error(kCorrupt, "{}", why); }
  [[noreturn]] [[gnu::noinline]] static void RefuseChoice(int64_t index) {
    throw Error(kCorrupt, "an Avro union or enum has no choice {}", index);
  }

  static constexpr size_t kEmptyItems = 10'000;

  std::string_view rest_;
  uint64_t items_left_;
};

void RequireDepth(int depth);

}  // namespace lakepipe::avro
