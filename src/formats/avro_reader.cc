#include <cmath>

#include "base/ids.h"
#include "base/text.h"
#include "formats/avro_types.h"
#include "formats/schema_readers.h"

namespace lakepipe::formats {
namespace {

using avro::Input;
using avro::Node;

void AppendJson(Input& in, const Node& type, std::string& out, int depth) {
  avro::RequireDepth(depth);
  const auto real = [](double value, const std::string& text) {
    return std::isfinite(value) ? text : JsonQuote(text);
  };
  const auto separate = [&] { out += out.back() == '{' || out.back() == '[' ? "" : ","; };
  switch (type.kind) {
    case Node::kNull: out += "null"; break;
    case Node::kBoolean: out += in.Take(1)[0] != 0 ? "true" : "false"; break;
    case Node::kInt:
    case Node::kLong: out += std::to_string(in.Long()); break;
    case Node::kFloat:
    case Node::kDouble: {
      const double value = type.kind == Node::kFloat ? in.Floating<float>() : in.Floating<double>();
      out += real(value,
                  type.kind == Node::kFloat ? FormatFloat(static_cast<float>(value)) : FormatDouble(value));
      break;
    }
    case Node::kBytes:
    case Node::kFixed: {
      const std::string_view bytes = type.kind == Node::kFixed ? in.Take(type.size) : in.Bytes();
      const bool number = type.logical_type == "decimal" && bytes.size() < sizeof(Int128) &&
                          type.scale >= 0 && type.scale <= kMaxDecimalPrecision;
      out += number ? FormatDecimal(DecodeDecimal(bytes), type.scale) : JsonQuote(Base64(bytes));
      break;
    }
    case Node::kString: out += JsonQuote(in.Bytes()); break;
    case Node::kEnum: out += JsonQuote(type.names[in.Index(type.names.size())]); break;
    case Node::kUnion: AppendJson(in, *type.children[in.Index(type.children.size())], out, depth + 1); break;
    case Node::kRecord:
      out += '{';
      for (size_t i = 0; i < type.names.size(); ++i) {
        separate();
        out += JsonQuote(type.names[i]) + ":";
        AppendJson(in, *type.children[i], out, depth + 1);
      }
      out += '}';
      break;
    default:
      out += type.kind == Node::kArray ? '[' : '{';
      in.Blocks([&] {
        separate();
        if (type.kind == Node::kMap) out += JsonQuote(in.Bytes()) + ":";
        AppendJson(in, *type.children[0], out, depth + 1);
      });
      out += type.kind == Node::kArray ? ']' : '}';
  }
}

// How one type of the writer goes into one column. It is worked out once for each schema.
struct Step {
  enum Action { kSkip, kPlain, kDate, kTimestamp, kDecimal, kUuid, kNested, kMember, kAsJson, kMismatch };

  Step(const Node& node, ColumnBuilder* target, const ExactConverter& converter)
      : type(node), column(target), digits(TimestampDigits(node)) {
    if (column == nullptr) return;
    const ValueType& wanted = column->type();
    if (type.kind < Node::kRecord) {
      const bool bytes = type.kind == Node::kBytes || type.kind == Node::kFixed;
      action = digits > 0                                               ? kTimestamp
               : type.kind == Node::kInt && type.logical_type == "date" ? kDate
               : bytes && type.logical_type == "decimal"                ? kDecimal
               : type.logical_type == "uuid" && type.size == 16         ? kUuid
                                                                        : kPlain;
    } else if (type.kind == Node::kUnion) {
      PlanUnion(converter);
    } else if (wanted.shape != (type.kind == Node::kRecord  ? ValueType::kStruct
                                : type.kind == Node::kArray ? ValueType::kArray
                                                            : ValueType::kMap)) {
      action = converter.TakesNested(*column) ? kAsJson : kMismatch;
    } else if (type.kind == Node::kRecord) {
      PlanFields(type.children, type.names, converter);
    } else {
      action = kNested;
      children.emplace_back(*type.children[0], &column->child(wanted.children.size() - 1), converter);
    }
  }

  void PlanFields(const std::vector<const Node*>& fields, const Strings& names,
                  const ExactConverter& converter) {
    action = kNested;
    std::vector<ColumnBuilder*> targets(fields.size());
    for (size_t i = 0; const int place : MatchNames(column->type().names, names))
      (place < 0 ? absent.emplace_back() : targets[place]) = &column->child(i++);
    for (size_t i = 0; i < fields.size(); ++i) children.emplace_back(*fields[i], targets[i], converter);
  }

  // A struct of member0, member1... has a field for each choice. Any other column takes each as it can.
  void PlanUnion(const ExactConverter& converter) {
    Strings names;
    for (int choice = 0; const Node* branch : type.children)
      names.push_back(branch->kind == Node::kNull ? fmt::format(" {}", names.size())
                                                  : fmt::format("member{}", choice++));
    if (std::ranges::find_first_of(column->type().names, names) != column->type().names.end() &&
        Choices(type).size() > 1) {
      PlanFields(type.children, names, converter);
      action = kMember;
      return;
    }
    action = kNested;
    for (const Node* branch : type.children) children.emplace_back(*branch, column, converter);
  }

  const Node& type;
  ColumnBuilder* column;
  int digits;
  Action action = kSkip;
  std::vector<Step> children;
  std::vector<ColumnBuilder*> absent;  // The column's fields that the writer lacks.
};

class AvroReader final : public SchemaReader {
 public:
  AvroReader(const WriterSchema& schema, const Destination& to)
      : schema_(schema),
        converter_(to.converter),
        problem_(to.problem),
        root_(schema_.root(), &to.root, converter_) {}

  bool Add(std::string_view body) override {
    Input in(body);
    if (!Read(in, root_)) return false;
    return in.done() || problem_.Set(fmt::format(
                            "{} byte(s) follow the Avro record, so it was not written with this schema",
                            in.rest().size()));
  }

 private:
  std::string_view BytesOf(Input& in, const Node& type) const {
    return type.kind == Node::kFixed ? in.Take(type.size)
           : schema_.is_bare_bytes() ? in.Take(in.rest().size())
                                     : in.Bytes();
  }

  bool Read(Input& in, const Step& step) {
    const Node& type = step.type;
    if (step.action == Step::kSkip) {
      schema_.is_bare_bytes() ? void(BytesOf(in, type)) : in.Skip(type);
      return true;
    }
    ColumnBuilder& column = *step.column;
    switch (step.action) {
      case Step::kPlain: return ReadPlain(in, type, column);
      case Step::kDate: return converter_.AddDate(in.Long(), column);
      case Step::kTimestamp:
        return converter_.AddTimestamp(in.Long(), step.digits, type.logical_type[0] == 'l', column);
      case Step::kDecimal: return converter_.AddDecimal(BytesOf(in, type), type.scale, column);
      case Step::kUuid: return converter_.AddText(UuidText(BytesOf(in, type)), column);
      case Step::kNested: return ReadNested(in, step);
      case Step::kMember: return ReadMember(in, step);
      case Step::kAsJson:
        json_.clear();
        AppendJson(in, type, json_, 0);
        return converter_.AddNested(json_, column);
      default:
        return converter_.RefuseType(type.kind == Node::kRecord  ? "a record"
                                     : type.kind == Node::kArray ? "an array"
                                                                 : "a map",
                                     column);
    }
  }

  bool ReadPlain(Input& in, const Node& type, ColumnBuilder& column) {
    switch (type.kind) {
      case Node::kNull: column.AddNull(); return true;
      case Node::kBoolean: return converter_.AddBoolean(in.Take(1)[0] != 0, column);
      case Node::kInt:
      case Node::kLong: return converter_.AddInteger(in.Long(), column);
      case Node::kFloat: return converter_.AddReal(in.Floating<float>(), true, column);
      case Node::kDouble: return converter_.AddReal(in.Floating<double>(), false, column);
      case Node::kString: return converter_.AddText(in.Bytes(), column);
      case Node::kEnum: return converter_.AddText(type.names[in.Index(type.names.size())], column);
      default: return converter_.AddBytes(BytesOf(in, type), column);
    }
  }

  bool ReadNested(Input& in, const Step& step) {
    const Node& type = step.type;
    ColumnBuilder& column = *step.column;
    if (type.kind == Node::kUnion) return Read(in, step.children[in.Index(step.children.size())]);
    if (type.kind == Node::kRecord) {
      for (size_t i = 0; i < step.children.size(); ++i) {
        if (!Read(in, step.children[i])) return problem_.In(type.names[i]);
      }
      for (ColumnBuilder* field : step.absent) field->AddNull();
    }
    int64_t index = 0;
    for (uint64_t left = 0; type.kind != Node::kRecord && (left > 0 || (left = in.BlockItems()) > 0);
         --left, ++index) {
      const std::string_view key = type.kind == Node::kMap ? in.Bytes() : "";
      if (type.kind == Node::kMap && !converter_.AddText(key, column.child(0))) return false;
      if (!Read(in, step.children[0])) return type.kind == Node::kMap ? problem_.In(key) : problem_.At(index);
    }
    if (type.kind == Node::kMap && column.HasRepeatedKey())
      return problem_.Set("it is ambiguous, since it has a key twice");
    column.EndNested();
    return true;
  }

  bool ReadMember(Input& in, const Step& step) {
    const Step& chosen = step.children[in.Index(step.children.size())];
    if (chosen.type.kind == Node::kNull) return ReadPlain(in, chosen.type, *step.column);
    if (!Read(in, chosen)) return false;
    for (size_t i = 0; i < step.column->type().children.size(); ++i) {
      if (&step.column->child(i) != chosen.column) step.column->child(i).AddNull();
    }
    step.column->EndNested();
    return true;
  }

  AvroSchema schema_;
  ExactConverter& converter_;
  Problem& problem_;
  Step root_;
  std::string json_;
};

}  // namespace

std::unique_ptr<SchemaReader> NewAvroReader(const WriterSchema& schema, const Destination& destination) {
  return std::make_unique<AvroReader>(schema, destination);
}

}  // namespace lakepipe::formats
