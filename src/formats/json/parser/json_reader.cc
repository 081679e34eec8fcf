#include "formats/json/parser/json_reader.h"

#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "base/limits.h"
#include "base/text.h"
#include "formats/json/parser/json_layout.h"

namespace lakepipe::formats {
namespace {

uint64_t LoadWord(const char* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// Both have padding after them. A call of memcmp costs more than most keys' few words.
bool SameBytes(const char* a, const char* b, size_t size) {
  for (size_t at = 0;; at += sizeof(uint64_t)) {
    const uint64_t difference = LoadWord(a + at) ^ LoadWord(b + at);
    if (size - at < sizeof difference) return (difference & ((uint64_t{1} << (8 * (size - at))) - 1)) == 0;
    if (difference != 0) return false;
  }
}

namespace ondemand = simdjson::ondemand;

static_assert(JsonReader::kPadding >= simdjson::SIMDJSON_PADDING);
constexpr int kUnwatched = -1;
// A layout earns a credit for each match and loses one for each miss. Without any it is not tried, and
// after some documents another is learnt.
constexpr int kMostCredit = 16;
constexpr int kDocumentsBetweenLessons = 64;

constexpr bool IsJsonSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

[[gnu::always_inline]] inline std::string_view TrimEnd(std::string_view text) {
  while (!text.empty() && IsJsonSpace(text.back())) text.remove_suffix(1);
  return text;
}

bool IsNumber(std::string_view text) {
  size_t at = 0;
  const auto skip = [&](char c) { return at < text.size() && text[at] == c && ++at > 0; };
  const auto digits = [&] {
    const size_t start = at;
    while (at < text.size() && IsDigit(text[at])) ++at;
    return at > start;
  };
  skip('-');
  if (!skip('0') && !digits()) return false;
  if (skip('.') && !digits()) return false;
  if (skip('e') || skip('E')) {
    if (!skip('+')) skip('-');
    if (!digits()) return false;
  }
  return at == text.size();
}

std::string_view Explain(simdjson::error_code code) {
  switch (code) {
    case simdjson::EMPTY: return "it is empty";
    case simdjson::UTF8_ERROR: return "it is not UTF-8";
    case simdjson::UNESCAPED_CHARS: return "a string holds an unescaped control character";
    case simdjson::UNCLOSED_STRING: return "a string is never closed";
    case simdjson::STRING_ERROR: return "a string holds an invalid escape";
    case simdjson::NUMBER_ERROR: return "a value is misspelt, or text lacks its double quotes";
    case simdjson::DEPTH_ERROR: return "it nests too deeply";
    case simdjson::TRAILING_CONTENT: return "more follows the first value";
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT: return "it does not end with the bracket that closes it";
    default: return "a comma, colon, quote or bracket is missing or out of place";
  }
}

}  // namespace

// On-Demand checks only what is visited, so this visits everything.
class JsonReader::Walker {
 public:
  explicit Walker(JsonReader& reader) : reader_(reader) {}

  int Child(int parent, const JsonStep& step) {
    const auto* key = std::get_if<std::string>(&step);
    const int fresh = static_cast<int>(nodes_.size());
    const int child = key != nullptr
                          ? nodes_[parent].keys.try_emplace(*key, fresh).first->second
                          : nodes_[parent].indexes.try_emplace(std::get<int64_t>(step), fresh).first->second;
    if (child == fresh) nodes_.push_back({(key != nullptr ? *key : "") + std::string(sizeof(uint64_t), ' ')});
    reader_.values_.resize(nodes_.size());
    credit_ = 0;
    return child;
  }

  void WatchMembers() {
    watch_members_ = true;
    credit_ = 0;
  }
  void WatchTree() { watch_tree_ = true; }

  std::string_view Pad(std::string_view text) { return Copy(copy_, "", text, ""); }

  simdjson::error_code Walk(std::string_view text) {
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    while (!text.empty() && IsJsonSpace(text.front())) text.remove_prefix(1);
    text = TrimEnd(text);
    if (text.empty()) return simdjson::EMPTY;
    if (credit_ > 0 && layout_.Match(text)) {
      credit_ = std::min(credit_ + 1, kMostCredit);
      reader_.root_ = layout_.tree().data();
      reader_.layout_ = lessons_;
      for (const auto& [value, node] : watched_places_) *value = node->value;
      return simdjson::SUCCESS;
    }
    credit_ = std::max(credit_ - 1, 0);
    const bool learns = credit_ == 0 && !watch_members_ && parsed_++ % kDocumentsBetweenLessons == 1;
    builds_tree_ = watch_tree_ || learns;
    SIMDJSON_TRY(Parse(text));
    reader_.root_ = reader_.tree_.data();
    reader_.layout_ = 0;
    if (learns && JsonLayout::CanLearn(text, reader_.tree_)) Learn(text);
    return simdjson::SUCCESS;
  }

 private:
  void Learn(std::string_view text) {
    layout_.Learn(text, reader_.tree_);
    ++lessons_;
    credit_ = kMostCredit / 4;
    watched_places_.clear();
    FindWatched(kRoot, layout_.tree()[0]);
  }

  void FindWatched(int node, const JsonNode& found) {
    watched_places_.emplace_back(&reader_.values_[node], &found);
    const Node& wanted = nodes_[node];
    std::map<int, const JsonNode*> last;
    int64_t index = 0;
    for (const JsonNode* child = found.first_child(); child != found.next(); child = child->next(), ++index) {
      if (found.value.kind == JsonValue::kArray) {
        if (wanted.indexes.contains(index)) last[wanted.indexes.at(index)] = child;
      } else if (const auto key = wanted.keys.find(child->key); key != wanted.keys.end()) {
        last[key->second] = child;
      }
    }
    for (const auto& [child, place] : last) FindWatched(child, *place);
  }

  simdjson::error_code Parse(std::string_view text) {
    // A scalar at the root has an interface of its own. Inside an array it needs none.
    const bool scalar = text[0] != '{' && text[0] != '[';
    if (scalar) text = Copy(wrapped_, "[", text, "]");
    end_ = text.data() + text.size();
    has_escapes_ = text.contains('\\');
    SIMDJSON_TRY(parser_.iterate(text.data(), text.size(), text.size() + kPadding).get(document_));
    ondemand::value root;
    SIMDJSON_TRY(document_.get_value().get(root));
    JsonValue& result = reader_.values_[kRoot];
    collecting_ = scalar || watch_members_;
    reader_.tree_.resize(1);
    SIMDJSON_TRY(Visit(root, scalar ? kUnwatched : kRoot, 0, result));
    if (!document_.at_end() || (scalar && reader_.members_.size() != 1)) return simdjson::TRAILING_CONTENT;
    if (scalar) result = std::exchange(reader_.members_, {})[0].value;
    reader_.tree_[0] = {{{}, result}, scalar ? 1 : static_cast<uint32_t>(reader_.tree_.size())};
    return simdjson::SUCCESS;
  }

  struct Node {
    std::string padded_key;
    std::map<std::string, int, std::less<>> keys;
    std::map<int64_t, int> indexes;
    // Producers keep their keys in one order, so the last document predicts this one.
    int first_child = kUnwatched;
    int next_sibling = kUnwatched;

    bool Is(std::string_view key) const {
      return key.size() + sizeof(uint64_t) == padded_key.size() &&
             SameBytes(key.data(), padded_key.data(), key.size());
    }
  };

  static std::string_view Copy(std::string& buffer, std::string_view before, std::string_view text,
                               std::string_view after) {
    buffer.assign(before).append(text).append(after).append(kPadding, ' ');
    return {buffer.data(), buffer.size() - kPadding};
  }

  [[gnu::always_inline]] simdjson::error_code Visit(ondemand::value& value, int node, int depth,
                                                    JsonValue& out) {
    const std::string_view token = TrimEnd(value.raw_json_token());
    if (token.empty()) return simdjson::TAPE_ERROR;
    switch (token[0]) {
      case '"':
        out = {JsonValue::kString, token, token.substr(1, token.size() - 2)};
        if (has_escapes_ && out.text.contains('\\')) return value.get_string().get(out.text);
        // Consuming it keeps simdjson from taking a string before a stray colon for a key.
        return value.get_raw_json_string().error();
      case '{':
      case '[': {
        if (depth >= limits::kJsonDepth) return simdjson::DEPTH_ERROR;
        SIMDJSON_TRY(token[0] == '{' ? VisitObject(value, node, depth) : VisitArray(value, node, depth));
        const char* next = end_;
        if (depth > 0) SIMDJSON_TRY(document_.current_location().get(next));
        const std::string_view raw = TrimEnd({token.data(), next});
        out = {token[0] == '{' ? JsonValue::kObject : JsonValue::kArray, raw, raw};
        return simdjson::SUCCESS;
      }
      default: {
        const auto kind = IsNumber(token)                       ? JsonValue::kNumber
                          : token == "true" || token == "false" ? JsonValue::kBoolean
                          : token == "null"                     ? JsonValue::kNull
                                                                : JsonValue::kMissing;
        out = {kind, token, token};
        return kind == JsonValue::kMissing ? simdjson::NUMBER_ERROR : simdjson::SUCCESS;
      }
    }
  }

  [[gnu::always_inline]] simdjson::error_code VisitMember(ondemand::value& value, std::string_view key,
                                                          int node, int depth) {
    JsonValue unwatched;
    JsonValue& out = node == kUnwatched ? unwatched : reader_.values_[node];
    if (out.is_container()) [[unlikely]] {
      Forget(node);
    }
    const size_t place = reader_.tree_.size();
    if (builds_tree_) reader_.tree_.emplace_back();
    SIMDJSON_TRY(Visit(value, node, depth + 1, out));
    if (builds_tree_)
      reader_.tree_[place] = {{key, out}, static_cast<uint32_t>(reader_.tree_.size() - place)};
    if (collecting_ && depth == 0) reader_.members_.push_back({key, out});
    return simdjson::SUCCESS;
  }

  [[gnu::noinline]] simdjson::error_code VisitObject(ondemand::value& value, int node, int depth) {
    ondemand::object object;
    SIMDJSON_TRY(value.get_object().get(object));
    int* expected = node == kUnwatched ? nullptr : &nodes_[node].first_child;
    for (auto entry : object) {
      SIMDJSON_TRY(entry.error());
      ondemand::field& field = entry.value_unsafe();
      std::string_view key = field.escaped_key();
      if (has_escapes_ && key.contains('\\')) SIMDJSON_TRY(field.unescaped_key().get(key));
      int child = kUnwatched;
      if (expected != nullptr) {
        if (*expected != kUnwatched && nodes_[*expected].Is(key)) {
          child = *expected;
        } else if (const auto found = nodes_[node].keys.find(key); found != nodes_[node].keys.end()) {
          child = *expected = found->second;
        }
        if (child != kUnwatched) expected = &nodes_[child].next_sibling;
      }
      SIMDJSON_TRY(VisitMember(field.value(), key, child, depth));
    }
    return simdjson::SUCCESS;
  }

  [[gnu::noinline]] simdjson::error_code VisitArray(ondemand::value& value, int node, int depth) {
    ondemand::array array;
    SIMDJSON_TRY(value.get_array().get(array));
    int64_t index = 0;
    for (auto entry : array) {
      SIMDJSON_TRY(entry.error());
      const bool watched = node != kUnwatched && nodes_[node].indexes.contains(index);
      SIMDJSON_TRY(
          VisitMember(entry.value_unsafe(), {}, watched ? nodes_[node].indexes[index] : kUnwatched, depth));
      ++index;
    }
    return simdjson::SUCCESS;
  }

  // A key that comes again replaces everything found under it.
  void Forget(int node) {
    reader_.values_[node] = {};
    for (const auto& [key, child] : nodes_[node].keys) Forget(child);
    for (const auto& [index, child] : nodes_[node].indexes) Forget(child);
  }

  JsonReader& reader_;
  std::vector<Node> nodes_{1};
  bool watch_members_ = false;
  bool watch_tree_ = false;
  bool builds_tree_ = false;
  bool collecting_ = false;
  bool has_escapes_ = false;
  ondemand::parser parser_;
  ondemand::document document_;
  const char* end_ = nullptr;
  std::string copy_;
  std::string wrapped_;
  JsonLayout layout_;
  std::vector<std::pair<JsonValue*, const JsonNode*>> watched_places_;
  int credit_ = 0;
  uint64_t parsed_ = 0;
  uint64_t lessons_ = 0;
};

JsonReader::JsonReader() : values_(1), walker_(std::make_unique<Walker>(*this)) {}
JsonReader::~JsonReader() = default;

int JsonReader::Watch(const JsonPath& path) {
  int node = kRoot;
  for (const JsonStep& step : path) node = walker_->Child(node, step);
  return node;
}

void JsonReader::WatchMembers() { walker_->WatchMembers(); }

void JsonReader::WatchTree() { walker_->WatchTree(); }

bool JsonReader::Read(std::string_view text) { return ReadPadded(walker_->Pad(text)); }

bool JsonReader::ReadPadded(std::string_view text) {
  for (JsonValue& value : values_) value.kind = JsonValue::kMissing;
  members_.clear();
  const simdjson::error_code code = walker_->Walk(text);
  if (code != simdjson::SUCCESS) problem_ = Explain(code);
  return code == simdjson::SUCCESS;
}

void Minify(std::string_view json, std::string& out) {
  size_t size = 0;
  out.resize(json.size() + simdjson::SIMDJSON_PADDING);
  std::ignore = simdjson::minify(json.data(), json.size(), out.data(), size);
  out.resize(size);
}

std::string JsonKernelName() { return simdjson::get_active_implementation()->name(); }

}  // namespace lakepipe::formats
