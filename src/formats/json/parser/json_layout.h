#pragma once

#include "formats/json/parser/json_scanner.h"

namespace lakepipe::formats {

// One producer's messages nearly always differ only in their scalars. This remembers the text between those,
// so that a like message is checked and read by comparing that text. Not thread-safe.
class JsonLayout {
 public:
  static constexpr size_t kMaxBytes = size_t{64} << 10;

  // `text` is a valid object or array, and `tree` its nodes.
  static bool CanLearn(std::string_view text, const std::vector<JsonNode>& tree);
  void Learn(std::string_view text, const std::vector<JsonNode>& tree);
  // True only if `text` is valid and has the learnt layout. JsonReader::kPadding readable bytes follow it.
  bool Match(std::string_view text);
  // Of the last match.
  const std::vector<JsonNode>& tree() const { return tree_; }

 private:
  // The text before one scalar, or after the last.
  struct Gap {
    std::string_view text;
    JsonValue* scalar = nullptr;
    const char* found = nullptr;  // Where it begins in the message.
  };
  struct Place {
    size_t gap = 0;
    size_t offset = 0;
  };
  struct Container {
    JsonValue* value;
    Place begin;
    Place end;
  };

  Place PlaceOf(const char* learnt) const;

  std::string text_;
  std::vector<JsonNode> tree_;
  std::vector<Gap> gaps_;
  std::vector<Container> containers_;
  JsonScanner scanner_;
};

}  // namespace lakepipe::formats
