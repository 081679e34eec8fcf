#include "formats/avro/avro_types.h"

#include "base/limits.h"
#include "base/text.h"
#include "formats/values/logical_types.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {
namespace {

using avro::Node;

// Types that are used twice at each level could otherwise expand without bound.
constexpr size_t kMostTypes = 20 * limits::kColumns;

std::optional<int> ConnectParameter(const Node& type, const char* name) {
  const auto number =
      type.connect_parameters.contains(name) ? ParseInteger(type.connect_parameters.at(name)) : std::nullopt;
  return number && std::in_range<int>(*number) ? std::optional<int>(*number) : std::nullopt;
}

class TypeFinder {
 public:
  explicit TypeFinder(Branches branches) : branches_(branches) {}

  std::optional<ValueType> Find(const Node& node) {
    // A type that holds itself has no end as columns.
    if (std::ranges::contains(path_, &node) || std::cmp_greater(path_.size(), limits::kAvroDepth))
      return Plain(ScalarType::kJson);
    if (++types_ > kMostTypes) throw Error(kCorrupt, "the schema has more than {} fields", kMostTypes);
    path_.push_back(&node);
    auto type = Convert(node);
    path_.pop_back();
    return type;
  }

 private:
  std::optional<ValueType> Convert(const Node& node) {
    if (auto column = ColumnFor(ConnectTypeOf(node), ConnectParameter(node, "connect.decimal.precision")))
      return column;
    switch (node.kind) {
      case Node::kNull: return std::nullopt;
      case Node::kBoolean: return Plain(ScalarType::kBoolean);
      case Node::kInt:
        return node.logical_type == "date" ? Plain(ScalarType::kDate) : Plain(ScalarType::kInteger, 32);
      case Node::kLong:
        if (TimestampDigits(node) == 0) return Plain(ScalarType::kInteger, 64);
        return Plain(node.logical_type.starts_with("local") ? ScalarType::kTimestampNtz
                                                            : ScalarType::kTimestamp);
      case Node::kFloat: return Plain(ScalarType::kFloat);
      case Node::kDouble: return Plain(ScalarType::kDouble);
      case Node::kBytes:
      case Node::kFixed:
        if (node.logical_type == "decimal")
          return DecimalOf(std::min(node.precision, std::max(kMaxDecimalPrecision, node.scale)), node.scale);
        return Plain(node.logical_type == "uuid" && node.size == 16 ? ScalarType::kString
                                                                    : ScalarType::kBinary);
      case Node::kArray: return Find(*node.children[0]).transform(ArrayOf);
      case Node::kMap:
        return Find(*node.children[0]).transform([](const ValueType& value) {
          return MapOf(Plain(ScalarType::kString), value);
        });
      case Node::kRecord: return Struct(node.children, node.names);
      case Node::kUnion: return Union(Choices(node));
      default: return Plain(ScalarType::kString);
    }
  }

  std::optional<ValueType> Struct(const std::vector<const Node*>& fields,
                                  const std::vector<std::string>& names) {
    ValueType type{ValueType::kStruct};
    for (size_t i = 0; i < fields.size(); ++i) AddSchemaField(type, names[i], Find(*fields[i]));
    return UnlessEmpty(std::move(type));
  }

  // As in Spark.
  std::optional<ValueType> Union(const std::vector<const Node*>& choices) {
    if (choices.size() == 1) return Find(*choices[0]);
    const auto only = [&](Node::Kind narrow, Node::Kind wide) {
      return choices.size() == 2 && std::ranges::all_of(choices, [&](const Node* one) {
               return (one->kind == narrow || one->kind == wide) && one->logical_type.empty();
             });
    };
    Strings names;
    for (const Node* choice : choices)
      names.push_back(branches_ == Branches::kNamed ? BranchName(*choice, choices)
                                                    : fmt::format("member{}", names.size()));
    return only(Node::kInt, Node::kLong)       ? Plain(ScalarType::kInteger, 64)
           : only(Node::kFloat, Node::kDouble) ? Plain(ScalarType::kDouble)
                                               : Struct(choices, names);
  }

  Branches branches_;
  std::vector<const Node*> path_;
  size_t types_ = 0;
};

}  // namespace

AvroSchema::AvroSchema(const WriterSchema& schema) {
  for (const auto& [name, text] : schema.references) schema_.Parse(text);
  root_ = &schema_.Parse(schema.text);
  // Several types of event on one topic.
  const auto is_record = [](const Node* one) { return one->kind == Node::kRecord; };
  if (is_record(root_) || (root_->kind == Node::kUnion && std::ranges::all_of(root_->children, is_record)))
    return;
  wrapper_ = {.kind = Node::kRecord, .names = {"value"}, .children = {root_}, .field_aliases = {{}}};
  root_ = &wrapper_;
}

int TimestampDigits(const Node& type) {
  const std::string& name = type.logical_type;
  if (type.kind != Node::kLong) return 0;
  return name.ends_with("timestamp-millis")   ? 3
         : name.ends_with("timestamp-micros") ? 6
         : name.ends_with("timestamp-nanos")  ? 9
                                              : 0;
}

LogicalType ConnectTypeOf(const Node& type) {
  // Some converters name a record after its logical type, and say no more.
  LogicalType logical = LogicalNamed(type.connect_name.empty() ? type.full_name : type.connect_name);
  logical.size = ConnectParameter(type, logical.kind == LogicalType::kBits ? "length" : "scale");
  const auto is_encoded = [&] {
    if (logical.is_count()) return type.kind == Node::kInt || type.kind == Node::kLong;
    if (logical.kind == LogicalType::kZoned || logical.kind == LogicalType::kJson)
      return type.kind == Node::kString;
    if (logical.kind != LogicalType::kScaledDecimal) return type.kind == Node::kBytes;
    return type.names == Strings{"scale", "value"} && type.children[0]->kind == Node::kInt &&
           type.children[1]->kind == Node::kBytes;
  };
  return is_encoded() && (type.logical_type.empty() || logical.kind == LogicalType::kTime) ? logical
                                                                                           : LogicalType();
}

std::vector<const Node*> Choices(const Node& union_type) {
  std::vector<const Node*> choices =
      union_type.kind == Node::kUnion ? union_type.children : std::vector{&union_type};
  std::erase_if(choices, [](const Node* one) { return one->kind == Node::kNull; });
  return choices;
}

std::string ShortName(const Node& type) {
  return type.full_name.empty() ? std::string(NameOf(type.kind))
                                : type.full_name.substr(type.full_name.rfind('.') + 1);
}

std::string BranchName(const Node& branch, const std::vector<const Node*>& choices) {
  const std::string name = Lower(ShortName(branch));
  const auto namesakes =
      std::ranges::count_if(choices, [&](const Node* one) { return Lower(ShortName(*one)) == name; });
  return namesakes > 1 && !branch.full_name.empty() ? Lower(ReplaceAll(branch.full_name, ".", "_")) : name;
}

std::optional<ValueType> AvroType(const Node& type, Branches branches) {
  return TypeFinder(branches).Find(type);
}

}  // namespace lakepipe::formats
