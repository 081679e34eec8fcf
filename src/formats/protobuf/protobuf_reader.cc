#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/json/json.h>

#include <bit>
#include <unordered_map>

#include "base/limits.h"
#include "base/text.h"
#include "formats/protobuf/protobuf_types.h"
#include "formats/registry/schema_readers.h"

namespace lakepipe::formats {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kGroupStart = 3, kGroupEnd = 4, kFixed32 = 5 };

// One occurrence of a field.
struct Item {
  int wire_type = kVarint;
  uint64_t number = 0;
  std::string_view bytes;
};

[[noreturn]] void ThrowMalformed() {
  throw Error(kCorrupt, "the bytes are not a Protobuf message of this schema");
}

[[gnu::always_inline]] inline uint64_t TakeVarint(std::string_view& rest) {
  uint64_t value = 0;
  for (size_t i = 0; i < rest.size() && i < 10; ++i) {
    value |= static_cast<uint64_t>(rest[i] & 0x7F) << (7 * i);
    if ((rest[i] & 0x80) != 0) continue;
    rest.remove_prefix(i + 1);
    return value;
  }
  ThrowMalformed();
}

[[gnu::always_inline]] inline Item TakeItem(std::string_view& rest, int wire_type) {
  if (wire_type == kVarint) return {wire_type, TakeVarint(rest)};
  const uint64_t size = wire_type == kDelimited ? TakeVarint(rest)
                        : wire_type == kFixed64 ? 8
                        : wire_type == kFixed32 ? 4
                                                : UINT64_MAX;
  if (size > rest.size()) ThrowMalformed();
  Item item{wire_type, 0, rest.substr(0, size)};
  if (wire_type != kDelimited) std::memcpy(&item.number, rest.data(), size);
  rest.remove_prefix(size);
  return item;
}

// A group has an end tag in place of a length. These count from after its start tag.
struct Group {
  size_t field_bytes = 0;
  size_t all_bytes = 0;
};

[[gnu::noinline]] Group MeasureGroup(const std::string_view bytes, uint64_t number, int depth) {
  if (depth > limits::kProtobufDepth) ThrowMalformed();
  for (std::string_view rest = bytes;;) {
    const size_t field_bytes = bytes.size() - rest.size();
    const uint64_t tag = TakeVarint(rest);
    const auto wire_type = static_cast<int>(tag & 7);
    if (tag >> 3 == 0) ThrowMalformed();
    if (wire_type == kGroupEnd && tag >> 3 == number) return {field_bytes, bytes.size() - rest.size()};
    if (wire_type == kGroupStart) {
      rest.remove_prefix(MeasureGroup(rest, tag >> 3, depth + 1).all_bytes);
    } else {
      TakeItem(rest, wire_type);
    }
  }
}

// With its number. A group comes as a message does, since a registry may have dropped the difference.
[[gnu::always_inline]] inline std::pair<uint64_t, Item> TakeField(std::string_view& rest) {
  const uint64_t tag = TakeVarint(rest);
  if (tag >> 3 == 0) ThrowMalformed();
  if ((tag & 7) != kGroupStart) [[likely]]
    return {tag >> 3, TakeItem(rest, static_cast<int>(tag & 7))};
  const Group group = MeasureGroup(rest, tag >> 3, 1);
  const Item item{kGroupStart, 0, rest.substr(0, group.field_bytes)};
  rest.remove_prefix(group.all_bytes);
  return {tag >> 3, item};
}

// The last of each of a small message's first fields.
std::array<Item, 4> FirstFields(std::string_view message) {
  std::array<Item, 4> items;
  while (!message.empty()) {
    const auto [number, item] = TakeField(message);
    items[number < items.size() ? number : 0] = item;
  }
  return items;
}

int WireTypeOf(const Field& field) {
  switch (field.type()) {
    case Field::TYPE_DOUBLE:
    case Field::TYPE_FIXED64:
    case Field::TYPE_SFIXED64: return kFixed64;
    case Field::TYPE_FLOAT:
    case Field::TYPE_FIXED32:
    case Field::TYPE_SFIXED32: return kFixed32;
    default: return field.is_packable() || field.cpp_type() < Field::CPPTYPE_STRING ? kVarint : kDelimited;
  }
}

// How one field goes into one column. It is worked out once for each schema.
struct Step {
  // Without a field it is the root, whose builder may have only some of the fields of `wanted`. `whole` means
  // all of a repeated field, as opposed to one element.
  Step(const Field* of, const pb::Descriptor* type, const ValueType& wanted, ColumnBuilder& target,
       bool whole, ProtobufResolver& resolver)
      : field(of), message(type), column(target) {
    if (field != nullptr) {
      wire_type = WireTypeOf(*field);
      field_type = field->type();
      is_optional = field->has_presence() && !field->has_default_value();
    }
    if (message != nullptr && message->is_placeholder())
      throw Error(kCorrupt, "the Protobuf schema lacks the type {}", Excerpt(message->full_name()));
    if (whole && field->is_repeated()) {
      repeated = true;
      if (wanted.shape == ValueType::kArray)
        children.emplace_back(field, message, wanted.children[0], column.child(0), false, resolver);
      for (int i = 0; i < 2 && field->is_map() && wanted.shape == ValueType::kMap; ++i)
        AddChild(*message->field(i), column.child(i), resolver);
    } else if (message != nullptr && wanted.shape == ValueType::kStruct) {
      for (size_t i = 0; const int place : resolver.Fields(*message, wanted)) {
        has_match |= place >= 0;
        if (ColumnBuilder* part = BuilderOfField(&column, wanted, i++))
          place < 0 ? absent.push_back(part) : AddChild(*message->field(place), *part, resolver);
      }
    } else if (message != nullptr && (well_known = WellKnownOf(*message)) == WellKnown::kWrapper) {
      AddChild(*message->field(0), column, resolver);
    }
  }

  void AddChild(const Field& child, ColumnBuilder& target, ProtobufResolver& resolver) {
    RouteOf(child.number()).child = static_cast<int>(children.size());
    children.emplace_back(&child, child.message_type(), target.type(), target, true, resolver);
    const pb::OneofDescriptor* oneof = child.real_containing_oneof();
    if (oneof == nullptr) return;
    last_members.resize(child.containing_type()->oneof_decl_count());
    for (int i = 0; i < oneof->field_count(); ++i) RouteOf(oneof->field(i)->number()).oneof = oneof->index();
  }

  // What a field's number stands for.
  struct Route {
    int child = -1;
    int oneof = -1;
  };
  Route& RouteOf(int number) {
    constexpr int kDenseNumbers = 2048;
    if (number >= kDenseNumbers) return by_large_number[number];
    by_small_number.resize(std::max<size_t>(by_small_number.size(), number + 1));
    return by_small_number[number];
  }
  Route Find(uint64_t number) const {
    if (number < by_small_number.size()) [[likely]]
      return by_small_number[number];
    const auto found = by_large_number.find(number);
    return found == by_large_number.end() ? Route() : found->second;
  }

  const Field* field;
  const pb::Descriptor* message;
  ColumnBuilder& column;
  int wire_type = kDelimited;
  Field::Type field_type = Field::TYPE_MESSAGE;
  bool is_optional = false;
  bool repeated = false;
  bool has_match = false;  // Some field of the message is one of the column.
  WellKnown well_known = WellKnown::kNone;
  std::vector<Step> children;
  std::vector<Route> by_small_number;
  std::unordered_map<uint64_t, Route> by_large_number;
  std::vector<uint64_t> last_members;  // Of each oneof, in the message being read.
  std::vector<ColumnBuilder*> absent;  // The column's fields that the writer lacks.
  int64_t count = 0;                   // Of its values in the message being read.
};

bool IsGroupFor(const Item& item, const Step& step) {
  return item.wire_type == kGroupStart && step.message != nullptr;
}

class ProtobufReader final : public SchemaReader {
 public:
  ProtobufReader(const WriterSchema& schema, const std::vector<int>& indexes, ProtobufResolver resolver,
                 const Destination& to)
      : schema_(schema, indexes),
        converter_(to.converter),
        problem_(to.problem),
        root_(nullptr, &schema_.root(), to.columns, to.root, false, resolver) {
    Strings names;
    for (int i = 0; i < schema_.root().field_count(); ++i)
      names.emplace_back(schema_.root().field(i)->name());
    if (!root_.has_match && !names.empty()) stray_reason_ = if_stray_ = ExplainStray(names, to.columns);
  }

  bool Add(std::string_view body) override { return AddMessage(body, root_); }

 private:
  // Fields come in any order. Each goes straight into its column, and the rest are filled in afterwards.
  bool AddChildren(std::string_view bytes, Step& step, bool defaults_for_all) {
    for (Step& child : step.children) child.count = 0;
    for (uint64_t& member : step.last_members) member = 0;
    bool has_rivals = false;
    for (std::string_view rest = bytes; !rest.empty();) {
      const auto [number, item] = TakeField(rest);
      const Step::Route route = step.Find(number);
      if (route.oneof >= 0) has_rivals |= std::exchange(step.last_members[route.oneof], number) != 0;
      if (route.child < 0) continue;
      Step& child = step.children[route.child];
      const bool is_added =
          child.repeated ? AddElements(item, child) : child.count++ > 0 || AddItem(item, child);
      if (!is_added) [[unlikely]]
        return problem_.In(child.field->name());
    }
    for (Step& child : step.children) {
      if (child.count == 1 && !child.repeated && !has_rivals) [[likely]]
        continue;
      if (child.count == 0 && child.is_optional && !defaults_for_all) {
        child.column.AddNull();
        continue;
      }
      const bool is_added = child.repeated     ? EndRepeated(bytes, child)
                            : child.count == 0 ? AddAbsent(child, defaults_for_all)
                                               : AddAgain(bytes, step, child);
      if (!is_added) return problem_.In(child.field->name());
    }
    return true;
  }

  bool AddAbsent(Step& step, bool as_zero) {
    if (!as_zero && step.is_optional) {
      step.column.AddNull();
      return true;
    }
    return !as_zero && step.field->has_default_value() ? AddDefault(*step.field, step.column)
                                                       : AddItem({step.wire_type}, step);
  }

  // Of a field that comes twice the last counts, and another member of its oneof clears it. Messages are
  // merged, which is what their bytes together mean.
  bool AddAgain(std::string_view bytes, const Step& parent, Step& step) {
    step.column.Truncate(step.column.rows() - 1);
    const int oneof = parent.Find(step.field->number()).oneof;
    std::optional<Item> last;
    std::string merged;
    while (!bytes.empty()) {
      const auto [number, item] = TakeField(bytes);
      if (std::cmp_equal(number, step.field->number())) {
        last = item;
        merged += item.bytes;
      } else if (oneof >= 0 && parent.Find(number).oneof == oneof) {
        last.reset();
        merged.clear();
      }
    }
    if (!last) return AddAbsent(step, false);
    if (step.message == nullptr) return AddItem(*last, step);
    const size_t size = merged.size();
    merged.append(JsonReader::kPadding, '\0');
    return AddMessage({merged.data(), size}, step);
  }

  bool AddElements(const Item& item, Step& step) {
    if (step.children.empty()) return EndRepeated({}, step);
    if (item.wire_type == step.wire_type || IsGroupFor(item, step)) return AddElement(item, step);
    if (item.wire_type != kDelimited) ThrowMalformed();
    for (std::string_view packed = item.bytes; !packed.empty();) {
      if (!AddElement(TakeItem(packed, step.wire_type), step)) return false;
    }
    return true;
  }

  bool AddElement(const Item& item, Step& step) {
    const bool is_entry = step.column.type().shape == ValueType::kMap;
    const int64_t index = step.count++;
    return (is_entry ? AddChildren(item.bytes, step, true) : AddItem(item, step.children[0])) ||
           problem_.At(index);
  }

  bool EndRepeated(std::string_view bytes, Step& step) {
    if (step.children.empty())
      return converter_.RefuseType(step.field->is_map() ? "a map" : "a repeated field", step.column);
    const bool is_map = step.column.type().shape == ValueType::kMap;
    if (is_map && step.column.HasRepeatedKey() && !AddLastEntries(bytes, step)) return false;
    step.column.EndNested();
    return true;
  }

  // Of a map's entries with one key, the last counts.
  bool AddLastEntries(std::string_view bytes, Step& step) {
    step.column.Truncate(step.column.rows());
    step.count = 0;
    std::vector<Item> entries;
    std::map<std::pair<uint64_t, std::string_view>, size_t> places;
    while (!bytes.empty()) {
      const auto [number, entry] = TakeField(bytes);
      if (std::cmp_not_equal(number, step.field->number())) continue;
      const Item key = FirstFields(entry.bytes)[1];
      const auto [place, is_new] = places.try_emplace({key.number, key.bytes}, entries.size());
      (is_new ? entries.emplace_back() : entries[place->second]) = entry;
    }
    if (!std::ranges::all_of(entries, [&](const Item& entry) { return AddElement(entry, step); }))
      return false;
    // The column's type may make two keys one.
    return !step.column.HasRepeatedKey() || problem_.Set("it is ambiguous, since it has a key twice");
  }

  bool AddDefault(const Field& field, ColumnBuilder& column) {
    switch (field.cpp_type()) {
      case Field::CPPTYPE_INT32: return converter_.AddInteger(field.default_value_int32(), column);
      case Field::CPPTYPE_INT64: return converter_.AddInteger(field.default_value_int64(), column);
      case Field::CPPTYPE_UINT32: return converter_.AddInteger(field.default_value_uint32(), column);
      case Field::CPPTYPE_UINT64:
        return converter_.AddDecimal(Int128{field.default_value_uint64()}, 0, column);
      case Field::CPPTYPE_DOUBLE: return converter_.AddReal(field.default_value_double(), false, column);
      case Field::CPPTYPE_FLOAT: return converter_.AddReal(field.default_value_float(), true, column);
      case Field::CPPTYPE_BOOL: return converter_.AddBoolean(field.default_value_bool(), column);
      case Field::CPPTYPE_ENUM: return converter_.AddText(field.default_value_enum()->name(), column);
      default: return converter_.AddText(field.default_value_string(), column);
    }
  }

  // The commonest types cost no call.
  [[gnu::always_inline]] bool AddItem(const Item& item, Step& step) {
    if (item.wire_type != step.wire_type && !IsGroupFor(item, step)) ThrowMalformed();
    if (step.field_type == Field::TYPE_STRING) return converter_.AddPaddedText(item.bytes, step.column);
    if (step.field_type == Field::TYPE_INT64)
      return converter_.AddInteger(static_cast<int64_t>(item.number), step.column);
    return AddOtherItem(item, step);
  }

  bool AddOtherItem(const Item& item, Step& step) {
    ColumnBuilder& column = step.column;
    const uint64_t number = item.number;
    switch (step.field_type) {
      case Field::TYPE_DOUBLE: return converter_.AddReal(std::bit_cast<double>(number), false, column);
      case Field::TYPE_FLOAT:
        return converter_.AddReal(std::bit_cast<float>(static_cast<uint32_t>(number)), true, column);
      case Field::TYPE_INT32:
      case Field::TYPE_SFIXED32: return converter_.AddInteger(static_cast<int32_t>(number), column);
      case Field::TYPE_SINT32:
      case Field::TYPE_SINT64:
        return converter_.AddInteger(static_cast<int64_t>((number >> 1) ^ -(number & 1)), column);
      case Field::TYPE_UINT64:
      case Field::TYPE_FIXED64: return converter_.AddDecimal(Int128{number}, 0, column);
      case Field::TYPE_BOOL: return converter_.AddBoolean(number != 0, column);
      case Field::TYPE_BYTES: return converter_.AddBytes(item.bytes, column);
      case Field::TYPE_MESSAGE:
      case Field::TYPE_GROUP: return AddMessage(item.bytes, step);
      case Field::TYPE_ENUM: {
        const auto value = static_cast<int32_t>(number);
        if (column.type().scalar.kind == ScalarType::kInteger) return converter_.AddInteger(value, column);
        const auto* named = step.field->enum_type()->FindValueByNumber(value);
        return named != nullptr ? converter_.AddText(named->name(), column)
                                : converter_.AddText(std::to_string(value), column);
      }
      default: return converter_.AddInteger(static_cast<int64_t>(number), column);
    }
  }

  bool AddMessage(std::string_view bytes, Step& step) {
    ColumnBuilder& column = step.column;
    if (column.type().shape == ValueType::kStruct) {
      if (!AddChildren(bytes, step, false)) return false;
      for (ColumnBuilder* field : step.absent) field->AddNull();
      column.EndNested();
      return true;
    }
    if (step.well_known == WellKnown::kWrapper) return AddChildren(bytes, step, true);
    if (step.well_known == WellKnown::kNone || step.well_known == WellKnown::kJson)
      return AddAsJson(bytes, step);
    if (step.well_known == WellKnown::kTimestamp) return AddTimestamp(bytes, column);
    const std::array<Item, 4> parts = FirstFields(bytes);
    const auto small = [&](size_t number) { return static_cast<int32_t>(parts[number].number); };
    if (step.well_known == WellKnown::kDecimal)
      return converter_.AddDecimal(parts[1].bytes, small(3), column);
    const auto days = DaysFromDate({small(1), small(2), small(3)});
    return days ? converter_.AddDate(*days, column)
                : problem_.Set(fmt::format("{}-{}-{} is not a date", small(1), small(2), small(3)));
  }

  bool AddTimestamp(std::string_view bytes, ColumnBuilder& column) {
    int64_t seconds = 0;
    int32_t nanos = 0;
    while (!bytes.empty()) {
      const auto [number, item] = TakeField(bytes);
      if (number == 1) seconds = static_cast<int64_t>(item.number);
      if (number == 2) nanos = static_cast<int32_t>(item.number);
    }
    // Dividing 128 bits is slow, so whole microseconds are passed as such.
    if (nanos % 1000 == 0 && column.type().scalar.is_time())
      return converter_.AddTimestamp(Int128{seconds} * kMicrosPerSecond + nanos / 1000, 6, false, column);
    return converter_.AddTimestamp(Int128{seconds} * 1'000'000'000 + nanos, 9, false, column);
  }

  bool AddAsJson(std::string_view bytes, const Step& step) {
    if (!converter_.TakesNested(step.column)) return converter_.RefuseType("a message", step.column);
    const std::unique_ptr<pb::Message> message(factory_.GetPrototype(step.message)->New());
    pb::json::PrintOptions options;
    options.preserve_proto_field_names = true;
    std::string json;
    if (!message->ParsePartialFromString(bytes) ||
        !pb::json::MessageToJsonString(*message, &json, options).ok())
      return problem_.Set("it cannot be written as JSON");
    return converter_.AddNested(json, step.column);
  }

  ProtobufSchema schema_;
  pb::DynamicMessageFactory factory_;
  ExactConverter& converter_;
  Problem& problem_;
  Step root_;
  std::string if_stray_;
};

}  // namespace

std::unique_ptr<SchemaReader> NewProtobufReader(const WriterSchema& schema, const std::vector<int>& indexes,
                                                SchemaHistory* history, const Destination& destination) {
  return std::make_unique<ProtobufReader>(schema, indexes, ProtobufResolver(schema, history), destination);
}

}  // namespace lakepipe::formats
