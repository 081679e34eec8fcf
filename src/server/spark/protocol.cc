#include "server/spark/protocol.h"

#include "base/text.h"
#include "sql/statement.h"

namespace lakepipe::server::connect {
namespace {

using sql::Type;
using Kind = wire::DataType::KindCase;

struct Plain {
  Type::Kind ours;
  Kind theirs;
  std::string_view name;
};

constexpr Plain kPlainTypes[] = {{Type::kNull, Kind::kVoidType, "void"},
                                 {Type::kBinary, Kind::kBinary, "binary"},
                                 {Type::kBoolean, Kind::kBoolean, "boolean"},
                                 {Type::kTinyInt, Kind::kTinyint, "byte"},
                                 {Type::kSmallInt, Kind::kSmallint, "short"},
                                 {Type::kInt, Kind::kInteger, "integer"},
                                 {Type::kBigInt, Kind::kBigint, "long"},
                                 {Type::kFloat, Kind::kReal, "float"},
                                 {Type::kDouble, Kind::kDoublePrecision, "double"},
                                 {Type::kString, Kind::kText, "string"},
                                 {Type::kJson, Kind::kText, "string"},
                                 {Type::kDate, Kind::kDate, "date"},
                                 {Type::kTimestamp, Kind::kTimestamp, "timestamp"},
                                 {Type::kTimestampNtz, Kind::kTimestampNtz, "timestamp_ntz"},
                                 {Type::kDayInterval, Kind::kDayInterval, "interval day to second"}};

void DrawTree(const Type& type, const std::string& indent, std::string& out) {
  for (size_t i = 0; i < type.children.size(); ++i) {
    const Type& child = type.children[i];
    const Plain* plain = std::ranges::find(kPlainTypes, child.kind, &Plain::ours);
    const std::string full = child.ToString();
    const std::string_view name =
        plain != std::end(kPlainTypes) ? plain->name : std::string_view(full).substr(0, full.find('<'));
    out += indent + (type.kind == Type::kStruct
                         ? fmt::format("-- {}: {} (nullable = true)\n", type.names[i], name)
                     : type.kind == Type::kArray ? fmt::format("-- element: {} (containsNull = true)\n", name)
                     : i == 0                    ? fmt::format("-- key: {}\n", name)
                              : fmt::format("-- value: {} (valueContainsNull = true)\n", name));
    DrawTree(child, indent + "    |", out);
  }
}

}  // namespace

int UnknownField(const google::protobuf::Message& message) {
  const auto& unknown = message.GetReflection()->GetUnknownFields(message);
  return unknown.empty() ? 0 : unknown.field(0).number();
}

wire::DataType ToWire(const Type& type) {
  wire::DataType result;
  if (const Plain* plain = std::ranges::find(kPlainTypes, type.kind, &Plain::ours);
      plain != std::end(kPlainTypes)) {
    result.GetReflection()->MutableMessage(&result, result.GetDescriptor()->FindFieldByNumber(plain->theirs));
  } else if (type.kind == Type::kDecimal) {
    result.mutable_decimal()->set_precision(type.precision);
    result.mutable_decimal()->set_scale(type.scale);
  } else if (type.kind == Type::kArray) {
    *result.mutable_array()->mutable_element() = ToWire(type.children[0]);
    result.mutable_array()->set_contains_null(true);
  } else if (type.kind == Type::kMap) {
    *result.mutable_map()->mutable_key() = ToWire(type.children[0]);
    *result.mutable_map()->mutable_value() = ToWire(type.children[1]);
    result.mutable_map()->set_value_contains_null(true);
  } else if (type.kind == Type::kStruct) {
    auto& row = *result.mutable_row();
    for (size_t i = 0; i < type.children.size(); ++i) {
      auto& field = *row.add_fields();
      field.set_name(type.names[i]);
      field.set_nullable(true);
      *field.mutable_type() = ToWire(type.children[i]);
    }
  } else {
    throw NotServed("results of type " + Upper(type.ToString()));
  }
  return result;
}

Type FromWire(const wire::DataType& type) {
  if (const Plain* plain = std::ranges::find(kPlainTypes, type.kind_case(), &Plain::theirs);
      plain != std::end(kPlainTypes))
    return plain->ours;
  if (type.has_decimal())
    return sql::ParseType(fmt::format("decimal({},{})",
                                      type.decimal().has_precision() ? type.decimal().precision() : 10,
                                      type.decimal().scale()));
  if (type.has_unparsed()) return sql::ParseType(type.unparsed().value());
  if (type.has_array()) return Type::Array(FromWire(type.array().element()));
  if (type.has_map()) return Type::Map(FromWire(type.map().key()), FromWire(type.map().value()));
  if (!type.has_row()) throw NotServed("this data type");
  std::vector<query::Column> fields;
  for (const auto& field : type.row().fields()) fields.push_back({field.name(), FromWire(field.type())});
  return RowType(fields);
}

Type RowType(const std::vector<query::Column>& columns) {
  Type row(Type::kStruct);
  for (const query::Column& column : columns) {
    row.names.push_back(column.name);
    row.children.push_back(column.type);
  }
  return row;
}

std::string TreeString(const Type& row) {
  std::string tree = "root\n";
  DrawTree(row, " |", tree);
  return tree;
}

}  // namespace lakepipe::server::connect
