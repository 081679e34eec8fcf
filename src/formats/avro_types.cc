#include "formats/avro_types.h"

#include "base/limits.h"
#include "formats/schema_readers.h"
#include "formats/value_types.h"

namespace lakepipe::formats {
namespace {

using avro::Node;

// Types that are used twice at each level could otherwise expand without bound.
constexpr size_t kMostTypes = 20 * limits::kColumns;

class TypeFinder {
 public:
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
    for (size_t i = 0; i < fields.size(); ++i)
      AddField(type, names.empty() ? fmt::format("member{}", i) : names[i], Find(*fields[i]));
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
    return only(Node::kInt, Node::kLong)       ? Plain(ScalarType::kInteger, 64)
           : only(Node::kFloat, Node::kDouble) ? Plain(ScalarType::kDouble)
                                               : Struct(choices, {});
  }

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
  wrapper_ = {.kind = Node::kRecord, .names = {"value"}, .children = {root_}};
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

std::vector<const Node*> Choices(const Node& union_type) {
  std::vector<const Node*> choices = union_type.children;
  std::erase_if(choices, [](const Node* one) { return one->kind == Node::kNull; });
  return choices;
}

ValueType AvroType(const WriterSchema& schema) {
  return TypeFinder().Find(AvroSchema(schema).root()).value_or(ValueType{ValueType::kStruct});
}

}  // namespace lakepipe::formats
