#include "formats/json/json_rows.h"

#include <unordered_map>
#include <unordered_set>

#include "base/text.h"
#include "formats/columns/exact.h"
#include "formats/columns/guess.h"
#include "formats/columns/usual_values.h"
#include "formats/json/connect.h"
#include "formats/json/json_plan.h"
#include "formats/registry/registry.h"
#include "formats/values/value_types.h"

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

  void LetGrow(bool gains_fields) {
    grows = gains_fields;
    for (Fields& child : children) child.LetGrow(true);
  }

  // Returns whether a key that matches no field has a value that tells its type. A key in the field's own
  // letter case beats the others, unless they were to become fields too.
  bool Find(const JsonNode& object, const ValueType& type) {
    const Strings& names = type.names;
    bool has_more = false;
    has_strangers = has_repeats = false;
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
      if (guess.field < 0) {
        has_strangers = true;
        has_more |= !node->value.absent() && (!node->value.is_container() || node->size > 1);
        continue;
      }
      Match& match = matches[guess.field];
      has_repeats |= match.node != nullptr;
      if (match.node == nullptr) [[likely]] {
        match = {node, nullptr, guess.exact};
        continue;
      }
      const bool all_count = grows || type.children[guess.field].scalar.fidelity == Fidelity::kLossless;
      if (!all_count && guess.exact > match.exact) {
        match = {node, nullptr, guess.exact};
      } else if ((all_count || guess.exact == match.exact) && match.node->value.raw != node->value.raw) {
        match.rival = node;
      }
    }
    return has_more;
  }

  bool has_match() const {
    return std::ranges::any_of(matches, [](const Match& match) { return match.node != nullptr; });
  }

  std::unordered_map<std::string, int> by_lower_name;
  std::vector<Guess> guesses;
  std::vector<Match> matches;
  bool has_strangers = false;
  bool grows = false;
  bool has_repeats = false;
  // The layout and the object for which `matches` holds, whatever the values.
  std::pair<uint64_t, const JsonNode*> settled;
  std::vector<Fields> children;
};

// No JSON starts as a schema id does, so a registry's framing needs no setting.
std::string_view TextOf(const Message& message) {
  const auto frame = message.bytes->empty() || static_cast<uint8_t>(message.bytes->front()) > 1
                         ? std::nullopt
                         : Frame::Of(message);
  return frame ? frame->body : *message.bytes;
}

class JsonRowDecoder final : public MessageDecoder {
 public:
  JsonRowDecoder(const MessageFormat& format, const std::vector<int>& wanted, const TimeZone& zone)
      : takes_scalar_(format.takes_scalar),
        columns_(format.fields()),
        opens_envelopes_(!DescribesEnvelope(columns_)),
        zone_(zone),
        rows_(format, wanted),
        problem_(rows_.problem()),
        converter_(format, zone, problem_),
        fields_(rows_.root().type()),
        plan_(format, rows_, converter_, zone_) {
    reader_.WatchTree();
    if (format.growth && !(format.row_column && wanted.empty())) {
      (format.row_column ? fields_.children[*format.row_column] : fields_)
          .LetGrow(format.growth->adds_columns);
      plan_.LetGrow(format.row_column, format.growth->adds_columns);
    }
    for (const std::string& name : columns_.names) lower_names_.insert(Lower(name));
  }

  DecodedRows Decode(std::span<const Message> messages) override {
    return rows_.Build(messages, [&](const Message& message) {
      const std::string_view text = TextOf(message);
      if (plan_.Add(text)) [[likely]]
        return true;
      if (!reader_.ReadPadded(text)) {
        const bool is_bare_text = takes_scalar_ && !text.starts_with('{');
        return is_bare_text ? converter_.AddText(text, rows_.root().child(0)) && EndRow()
                            : problem_.Set(ExplainMalformed(text, reader_.problem()));
      }
      const auto envelope = Envelope();
      if (envelope && !reader_.Read(envelope->Payload(columns_)))
        return problem_.Set(ExplainMalformed(text, reader_.problem()));
      const JsonNode& object = reader_.tree();
      if (takes_scalar_ && !object.value.is_container())
        return Add(&object, rows_.root().child(0), fields_.children[0]) && EndRow();
      if (object.value.kind != JsonValue::kObject) {
        return problem_.Set(fmt::format("the {} is not a JSON object: '{}'", envelope ? "payload" : "message",
                                        Excerpt(object.value.raw)));
      }
      if (!AddStruct(object, rows_.root(), fields_)) return false;
      if (!fields_.has_match()) [[unlikely]] {
        NoteIfStray(object);
      }
      return true;
    });
  }

  void Widen(const Message& message, ValueType& columns) override {
    if (!reader_.ReadPadded(TextOf(message))) return;
    const auto envelope = Envelope();
    if (!envelope) return Grow(reader_.tree(), columns, columns_);
    const ValueType given = envelope->Columns();
    formats::Widen(columns, given);
    // The payload may have fields that its schema lacks, or no schema at all.
    const ValueType settled = given.names.empty() ? columns_ : columns;
    if (reader_.Read(envelope->Payload(columns))) Grow(reader_.tree(), columns, settled);
  }

 private:
  std::optional<ConnectEnvelope> Envelope() const {
    return opens_envelopes_ ? ConnectEnvelope::Of(reader_.tree()) : std::nullopt;
  }

  bool EndRow() {
    rows_.root().EndNested();
    return true;
  }

  // Columns that the query does not use count too.
  void NoteIfStray(const JsonNode& object) {
    Strings keys;
    for (const JsonNode* node = object.first_child(); node != object.next(); node = node->next()) {
      if (lower_names_.contains(Lower(node->key))) return;
      keys.emplace_back(node->key);
    }
    if (!keys.empty()) rows_.NoteStray(ExplainStray(keys, columns_));
  }

  bool Add(const JsonNode* node, ColumnBuilder& column, Fields& fields) {
    const ValueType& type = column.type();
    if (node == nullptr || node->value.absent()) {
      column.AddNull();
      return true;
    }
    const JsonValue& value = node->value;
    if (type.shape == ValueType::kScalar)
      return AddUsual(value, zone_, column) || converter_.Add(value, column);
    if (value.kind != (type.shape == ValueType::kArray ? JsonValue::kArray : JsonValue::kObject))
      return problem_.Set(fmt::format("cannot read {} as {}", Excerpt(value.raw), type.Name()));
    return type.shape == ValueType::kStruct ? AddStruct(*node, column, fields)
                                            : AddEntries(*node, column, fields);
  }

  bool AddStruct(const JsonNode& object, ColumnBuilder& column, Fields& fields) {
    const Strings& names = column.type().names;
    if (const std::pair place(reader_.layout(), &object); place != fields.settled) {
      if (fields.Find(object, column.type()) && fields.grows) rows_.NoteUnfamiliar();
      const bool holds = place.first != 0 && !fields.has_repeats && !(fields.grows && fields.has_strangers);
      fields.settled = {place.first, holds ? &object : nullptr};
    }
    for (size_t i = 0; i < names.size(); ++i) {
      const auto& [node, rival, exact] = fields.matches[i];
      if (node != nullptr && rival == nullptr && AddUsual(node->value, zone_, column.child(i))) [[likely]]
        continue;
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

  bool takes_scalar_;
  ValueType columns_;
  bool opens_envelopes_;
  std::unordered_set<std::string> lower_names_;
  TimeZone zone_;
  JsonReader reader_;
  RowBuilder rows_;
  Problem& problem_;
  ExactConverter converter_;
  Fields fields_;
  JsonPlan plan_;
};

}  // namespace

std::unique_ptr<MessageDecoder> NewJsonRowDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                                  const TimeZone& zone) {
  return std::make_unique<JsonRowDecoder>(format, wanted, zone);
}

}  // namespace lakepipe::formats
