#include "formats/json/json_plan.h"

#include "formats/columns/usual_values.h"
#include "formats/json/connect.h"

namespace lakepipe::formats {
namespace {

constexpr int kStranger = -1;
constexpr int kEnvelopeKey = -2;
constexpr int kForgivenFailures = 3;
constexpr int kMostUntried = 64;
constexpr int kUnexpectantObjects = 256;

bool IsPlain(const ScalarType& type, ScalarType::Kind kind) {
  return type.kind == kind && type.logical.kind == LogicalType::kNone;
}

// Without a branch on which of the two it is.
[[gnu::always_inline]] inline const char* AddPlainBoolean(const char* at, ColumnBuilder& column) {
  static constexpr std::array<const char*, 2> kLastLetters = {"alse", "true"};
  const int value = *at == 't' ? 1 : 0;
  if ((value | (*at == 'f' ? 1 : 0)) == 0 || std::memcmp(at + 1 - value, kLastLetters[value], 4) != 0)
    return nullptr;
  column.AddInteger(value);
  return at + 5 - value;
}

// Of "[ ]" and "{ }".
bool IsEmptyContainer(const JsonValue& value) {
  return value.is_container() && Trim(value.raw.substr(1)).size() == 1;
}

}  // namespace

void JsonPlan::Expectation::Learn(std::string_view written, Step& found) {
  field = written.size() <= kMostBytes ? &found : nullptr;
  size = written.copy(text.data(), kMostBytes);
}

[[gnu::always_inline]] inline bool JsonPlan::Expectation::Holds(const char* at) const {
  return field != nullptr && JsonScanner::StartsWith(at, {text.data(), size});
}

JsonPlan::Step::Step(ColumnBuilder& builder) : column(builder) {
  const ValueType& type = builder.type();
  for (const std::string& name : type.names) by_lower_name.emplace(Lower(name), by_lower_name.size());
  children.reserve(type.children.size());
  for (size_t i = 0; i < type.children.size(); ++i) children.emplace_back(builder.child(i));
  if (type.shape != ValueType::kScalar) {
    action = type.shape == ValueType::kStruct ? kStruct : type.shape == ValueType::kArray ? kArray : kMap;
  } else if (IsPlain(type.scalar, ScalarType::kString)) {
    action = kText;
  } else if (IsPlain(type.scalar, ScalarType::kInteger)) {
    action = kInteger;
    most_digits = SafeDigits(type.scalar);
  } else if (IsPlain(type.scalar, ScalarType::kDouble)) {
    action = kReal;
  } else if (IsPlain(type.scalar, ScalarType::kTimestamp)) {
    action = kInstant;
  } else if (IsPlain(type.scalar, ScalarType::kBoolean)) {
    action = kBoolean;
  }
}

void JsonPlan::Step::LetGrow(bool gains_fields) {
  grows = gains_fields;
  for (Step& child : children) child.LetGrow(true);
}

int JsonPlan::Step::FieldNamed(std::string_view key) const {
  const auto field = by_lower_name.find(Lower(key));
  return field == by_lower_name.end() ? kStranger : field->second;
}

JsonPlan::JsonPlan(const MessageFormat& format, RowBuilder& rows, ExactConverter& converter,
                   const TimeZone& zone)
    : rows_(rows),
      converter_(converter),
      zone_(zone),
      opens_envelopes_(!DescribesEnvelope(format.fields())),
      root_(rows.root()) {
  if (const int field = root_.FieldNamed("schema"); field != kStranger)
    envelope_field_ = &root_.children[field];
}

void JsonPlan::LetGrow(std::optional<size_t> column, bool gains_fields) {
  (column ? root_.children[*column] : root_).LetGrow(gains_fields);
}

bool JsonPlan::Add(std::string_view text) {
  if (untried_ > 0) {
    --untried_;
    return false;
  }
  if (Read(text)) [[likely]] {
    failures_ = 0;
    if (is_unfamiliar_) rows_.NoteUnfamiliar();
    root_.column.EndNested();
    return true;
  }
  root_.column.Truncate(root_.column.rows());
  failures_ = std::min(failures_ + 1, kMostUntried + kForgivenFailures);
  untried_ = failures_ - kForgivenFailures;
  return false;
}

bool JsonPlan::Read(std::string_view text) {
  scanner_.Start(text);
  is_unfamiliar_ = false;
  const char* at = scanner_.SkipSpace(text.begin());
  if (at == text.end() || *at != '{' || (at = ReadFields(at, root_)) == nullptr) return false;
  return scanner_.SkipSpace(at) == text.end();
}

// It branches on the first byte, which is known long before the step is, and so costs less when mispredicted.
[[gnu::always_inline]] inline const char* JsonPlan::ReadValue(const char* at, Step& step) {
  const char* after = nullptr;
  if (*at == '"') {
    if (step.action == Step::kText) [[likely]] {
      std::string_view text;
      if ((after = scanner_.ReadString(at, text)) != nullptr) step.column.AddPaddedBytes(text);
      return after;
    }
    if (step.action == Step::kInstant) after = step.minutes.Add(at, step.column);
  } else if (*at <= '9') {
    if (step.action == Step::kInteger) after = AddPlainInteger(at, step.most_digits, step.column);
    if (step.action == Step::kReal) after = AddPlainReal(at, step.column);
  } else if (*at == '{') {
    if (step.action == Step::kMap) return ReadEntries(at, step);
    if (step.action == Step::kStruct) {
      if ((after = ReadFields(at, step)) != nullptr) step.column.EndNested();
      return after;
    }
  } else if (*at == '[') {
    if (step.action == Step::kArray) return ReadElements(at, step);
  } else if (step.action == Step::kBoolean) {
    after = AddPlainBoolean(at, step.column);
  }
  return after != nullptr ? after : ReadConverted(at, step.column);
}

const char* JsonPlan::ReadConverted(const char* at, ColumnBuilder& column) {
  JsonValue value;
  const char* after =
      *at == '{' || *at == '[' ? scanner_.ReadValue(at, value) : scanner_.ReadScalar(at, value);
  if (after == nullptr || after >= scanner_.end()) return nullptr;
  if (value.kind == JsonValue::kNull) {
    column.AddNull();
    return after;
  }
  const bool is_added = column.type().shape == ValueType::kScalar &&
                        (AddUsual(value, zone_, column) || converter_.Add(value, column));
  return is_added ? after : nullptr;
}

[[gnu::always_inline]] inline const char* JsonPlan::FindField(const char* at, Step& step, Step*& field) {
  std::string_view key;
  if ((at = scanner_.ReadKey(at, key)) == nullptr) return nullptr;
  int number = step.keys.Find(key);
  if (number < 0) [[unlikely]] {
    if (number == KeyTable::kUnknown) number = Learn(step, key);
    if (number == kEnvelopeKey && (*at == '{' || *at == 'n')) return nullptr;
    if (number == kEnvelopeKey) number = step.FieldNamed(key);
    if (number == kStranger) return at;
  }
  field = &step.children[number];
  return at;
}

const char* JsonPlan::ReadFields(const char* at, Step& step) {
  const int64_t row = step.column.rows();
  size_t found = 0;
  size_t surprises = 0;
  Expectation* expected = step.unexpectant == 0 ? &step.first : nullptr;
  at = scanner_.ReadItems(at, [&](const char* key) __attribute__((always_inline)) -> const char* {
    Step* field = nullptr;
    const char* value = nullptr;
    if (expected != nullptr && expected->Holds(key)) {
      field = expected->field;
      if ((value = scanner_.SkipSpace(key + expected->size)) >= scanner_.end()) return nullptr;
    } else {
      if ((value = FindField(key, step, field)) == nullptr) return nullptr;
      if (field == nullptr) return SkipStranger(value, step);
      if (expected != nullptr && field != envelope_field_) {
        expected->Learn({key, value}, *field);
        ++surprises;
      }
    }
    if (expected != nullptr) expected = &field->next;
    ++found;
    // A field that comes twice may be ambiguous.
    return field->column.rows() == row ? ReadValue(value, *field) : nullptr;
  });
  if (expected == nullptr) --step.unexpectant;
  if (step.was_surprised && 3 * surprises > found) step.unexpectant = kUnexpectantObjects;
  step.was_surprised = 3 * surprises > found;
  // A message without any of the columns may be a stray.
  if (at == nullptr || (found == 0 && &step == &root_)) return nullptr;
  if (found == step.children.size()) return at;
  for (Step& field : step.children) {
    if (field.column.rows() == row) field.column.AddNull();
  }
  return at;
}

const char* JsonPlan::ReadElements(const char* at, Step& step) {
  at = scanner_.ReadItems(at, [&](const char* item) { return ReadValue(item, step.children[0]); });
  if (at != nullptr) step.column.EndNested();
  return at;
}

const char* JsonPlan::ReadEntries(const char* at, Step& step) {
  Step& keys = step.children[0];
  at = scanner_.ReadItems(at, [&](const char* item) -> const char* {
    std::string_view key;
    if ((item = scanner_.ReadKey(item, key)) == nullptr) return nullptr;
    if (keys.action == Step::kText) {
      keys.column.AddPaddedBytes(key);
    } else if (!converter_.Add({JsonValue::kString, key, key}, keys.column)) {
      return nullptr;
    }
    return ReadValue(item, step.children[1]);
  });
  if (at == nullptr || step.column.HasRepeatedKey()) return nullptr;
  step.column.EndNested();
  return at;
}

const char* JsonPlan::SkipStranger(const char* at, const Step& step) {
  JsonValue value;
  if ((at = scanner_.ReadValue(at, value)) == nullptr) return nullptr;
  is_unfamiliar_ |= step.grows && !value.absent() && !IsEmptyContainer(value);
  return at;
}

int JsonPlan::Learn(Step& step, std::string_view key) {
  const bool may_be_envelope = opens_envelopes_ && &step == &root_ && key == "schema";
  const int number = may_be_envelope ? kEnvelopeKey : step.FieldNamed(key);
  step.keys.Add(key, number);
  return number;
}

}  // namespace lakepipe::formats
