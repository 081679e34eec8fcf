#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace lakepipe::formats {

// A value inside a document. It is good until the reader's next Read().
struct JsonValue {
  enum Kind { kMissing, kNull, kBoolean, kNumber, kString, kArray, kObject };
  Kind kind = kMissing;
  std::string_view raw;   // As written.
  std::string_view text;  // A string without quotes and escapes; otherwise the same as raw.

  bool absent() const { return kind == kMissing || kind == kNull; }
  bool is_container() const { return kind == kArray || kind == kObject; }
};

// Each step is a key or an array index.
using JsonStep = std::variant<std::string, int64_t>;
using JsonPath = std::vector<JsonStep>;

struct JsonMember {
  std::string_view key;  // Empty in an array.
  JsonValue value;
};

// One value of a whole document. Those inside it follow it.
struct JsonNode : JsonMember {
  uint32_t size = 1;  // With them.

  const JsonNode* first_child() const { return this + 1; }
  const JsonNode* next() const { return this + size; }
};

// Checks a whole document and picks out the watched values, in one pass. Numbers stay text, so that
// decimals are exact. Of two equal keys the last counts. Not thread-safe.
class JsonReader {
 public:
  static constexpr size_t kPadding = 64;
  static constexpr int kRoot = 0;

  JsonReader();
  ~JsonReader();

  // Returns the number to pass to value().
  int Watch(const JsonPath& path);
  // Makes Read() fill members().
  void WatchMembers();
  // Makes Read() fill tree().
  void WatchTree();

  // False when the text is not one JSON value; problem() then says why.
  bool Read(std::string_view text);
  // Saves a copy, when kPadding readable bytes follow the text.
  bool ReadPadded(std::string_view text);

  const JsonValue& value(int watched) const { return values_[watched]; }
  // The root's keys and values, or its elements.
  const std::vector<JsonMember>& members() const { return members_; }
  const JsonNode& tree() const { return *root_; }
  // Unless it is 0, documents with the same number have the same nodes and keys, at the same addresses.
  uint64_t layout() const { return layout_; }
  std::string_view problem() const { return problem_; }

 private:
  class Walker;

  std::vector<JsonValue> values_;
  std::vector<JsonMember> members_;
  std::vector<JsonNode> tree_;
  const JsonNode* root_ = nullptr;
  uint64_t layout_ = 0;
  std::string_view problem_;
  std::unique_ptr<Walker> walker_;
};

// Valid JSON without its white space.
void Minify(std::string_view json, std::string& out);

// The vector kernel that simdjson chose for this processor.
std::string JsonKernelName();

}  // namespace lakepipe::formats
