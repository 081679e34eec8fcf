#include "formats/json_rows.h"

#include <unordered_map>

#include "base/text.h"
#include "formats/exact.h"

namespace lakepipe::formats {
namespace {

// Finds the fields of one struct type among an object's keys.
struct Fields {
  struct Match {
    const JsonNode* node = nullptr;
    const JsonNode* rival = nullptr;  // Fits as well, and has another value.
    bool exact = false;
  };
  // Producers keep their keys in one order, so the last object predicts this one.
  struct Guess {
    std::string key;
    int field = -1;
    bool exact = false;
  };

  explicit Fields(const ValueType& type) : matches(type.names.size()) {
    for (const std::string& name : type.names) by_lower_name.emplace(Lower(name), by_lower_name.size());
    for (const ValueType& child : type.children) children.emplace_back(child);
  }

  void Find(const JsonNode& object, const Strings& names) {
    std::ranges::fill(matches, Match());
    size_t place = 0;
    for (const JsonNode* node = object.first_child(); node != object.next(); node = node->next()) {
      if (place == guesses.size()) guesses.emplace_back();
      Guess& guess = guesses[place++];
      if (guess.key != node->key) [[unlikely]] {
        const auto found = by_lower_name.find(Lower(node->key));
        const int field = found == by_lower_name.end() ? -1 : found->second;
        guess = {std::string(node->key), field, field >= 0 && names[field] == node->key};
      }
      if (guess.field < 0) continue;
      Match& match = matches[guess.field];
      if (match.node == nullptr || guess.exact > match.exact) {
        match = {node, nullptr, guess.exact};
      } else if (guess.exact == match.exact && match.node->value.raw != node->value.raw) {
        match.rival = node;
      }
    }
  }

  std::unordered_map<std::string, int> by_lower_name;
  std::vector<Guess> guesses;
  std::vector<Match> matches;
  std::vector<Fields> children;
};

class JsonRowDecoder final : public MessageDecoder {
 public:
  JsonRowDecoder(const MessageFormat& format, const std::vector<int>& wanted, const TimeZone& zone)
      : rows_(format, wanted),
        problem_(rows_.problem()),
        converter_(format, zone, problem_),
        fields_(rows_.root().type()) {
    reader_.WatchTree();
  }

  DecodedRows Decode(std::span<const Message> messages) override {
    return rows_.Build(messages, [&](const Message& message) {
      if (!reader_.ReadPadded(message.bytes))
        return problem_.Set(ExplainMalformed(message.bytes, reader_.problem()));
      if (reader_.tree().value.kind == JsonValue::kObject)
        return AddStruct(reader_.tree(), rows_.root(), fields_);
      return problem_.Set(fmt::format("the message is not a JSON object: '{}'", Excerpt(message.bytes)));
    });
  }

 private:
  bool Add(const JsonNode* node, ColumnBuilder& column, Fields& fields) {
    const ValueType& type = column.type();
    if (node == nullptr || node->value.absent()) {
      column.AddNull();
      return true;
    }
    const JsonValue& value = node->value;
    if (type.shape == ValueType::kScalar) {
      if (value.kind != JsonValue::kString || type.scalar.kind != ScalarType::kString)
        return converter_.Add(value, column);
      column.AddBytes(value.text);
      return true;
    }
    if (value.kind != (type.shape == ValueType::kArray ? JsonValue::kArray : JsonValue::kObject))
      return problem_.Set(fmt::format("cannot read {} as {}", Excerpt(value.raw), type.Name()));
    return type.shape == ValueType::kStruct ? AddStruct(*node, column, fields)
                                            : AddEntries(*node, column, fields);
  }

  bool AddStruct(const JsonNode& object, ColumnBuilder& column, Fields& fields) {
    const Strings& names = column.type().names;
    fields.Find(object, names);
    for (size_t i = 0; i < names.size(); ++i) {
      const auto& [node, rival, exact] = fields.matches[i];
      if (rival != nullptr) [[unlikely]] {
        problem_.Set(fmt::format("it is ambiguous, since the keys '{}' and '{}' give different values",
                                 Excerpt(node->key), Excerpt(rival->key)));
      }
      if (rival != nullptr || !Add(node, column.child(i), fields.children[i])) return problem_.In(names[i]);
    }
    column.EndNested();
    return true;
  }

  bool AddEntries(const JsonNode& parent, ColumnBuilder& column, Fields& fields) {
    const bool map = column.type().shape == ValueType::kMap;
    int64_t index = 0;
    for (const JsonNode* node = parent.first_child(); node != parent.next(); node = node->next(), ++index) {
      if (map && !converter_.Add({JsonValue::kString, node->key, node->key}, column.child(0))) return false;
      if (!Add(node, column.child(map ? 1 : 0), fields.children.back()))
        return map ? problem_.In(node->key) : problem_.At(index);
    }
    if (map && column.HasRepeatedKey()) return problem_.Set("it is ambiguous, since it has a key twice");
    column.EndNested();
    return true;
  }

  JsonReader reader_;
  RowBuilder rows_;
  Problem& problem_;
  ExactConverter converter_;
  Fields fields_;
};

}  // namespace

std::unique_ptr<MessageDecoder> NewJsonRowDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                                  const TimeZone& zone) {
  return std::make_unique<JsonRowDecoder>(format, wanted, zone);
}

}  // namespace lakepipe::formats
