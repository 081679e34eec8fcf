#include <cmath>

#include "base/ids.h"
#include "base/text.h"
#include "formats/avro/avro_resolver.h"
#include "formats/registry/schema_readers.h"
#include "formats/values/digits.h"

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
      const auto number = type.logical_type == "decimal" ? DecimalText(bytes, type.scale) : std::nullopt;
      out += number ? *number : JsonQuote(Base64(bytes));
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
  enum Action {
    kSkip,
    kNull,
    kInteger,
    kText,
    kDouble,
    kUnion,
    kPlain,
    kDate,
    kTimestamp,
    kDecimal,
    kUuid,
    kLogical,
    kNested,
    kMember,
    kAsJson,
    kMismatch,
    kHomeless
  };

  const Node& type;
  ColumnBuilder* column;
  int digits = 0;
  Action action = kSkip;
  std::vector<Step> children;
  std::vector<ColumnBuilder*> absent;  // The column's fields that the writer lacks.
  std::string stray_reason;
  LogicalType logical;
  size_t null_branch = SIZE_MAX;
};

Step::Action PlainAction(const Node& type) {
  switch (type.kind) {
    case Node::kNull: return Step::kNull;
    case Node::kInt:
    case Node::kLong: return Step::kInteger;
    case Node::kString: return Step::kText;
    case Node::kDouble: return Step::kDouble;
    default: return Step::kPlain;
  }
}

class Planner {
 public:
  Planner(AvroResolver& resolver, const Destination& to) : resolver_(resolver), to_(to) {}

  // `column` may have only some of the fields of `wanted`.
  Step Plan(const Node& type, const ValueType& wanted, ColumnBuilder* column) {
    Step step{type, column, TimestampDigits(type)};
    if (column == nullptr) return step;
    step.logical = ConnectTypeOf(type);
    if (type.kind == Node::kLong && type.logical_type.empty() && !step.logical.is_count() &&
        wanted.scalar.logical.is_count())
      step.logical = wanted.scalar.logical;
    if (step.logical.kind != LogicalType::kNone && wanted.shape == ValueType::kScalar) {
      step.action = Step::kLogical;
    } else if (type.kind == Node::kUnion || AvroResolver::HasMembers(type, wanted)) {
      PlanBranches(step, wanted);
    } else if (!type.is_nested()) {
      const bool bytes = type.kind == Node::kBytes || type.kind == Node::kFixed;
      step.action = step.digits > 0                                          ? Step::kTimestamp
                    : type.kind == Node::kInt && type.logical_type == "date" ? Step::kDate
                    : bytes && type.logical_type == "decimal"                ? Step::kDecimal
                    : type.logical_type == "uuid" && type.size == 16         ? Step::kUuid
                                                                             : PlainAction(type);
    } else if (wanted.shape != (type.kind == Node::kRecord  ? ValueType::kStruct
                                : type.kind == Node::kArray ? ValueType::kArray
                                                            : ValueType::kMap)) {
      step.action = to_.converter.TakesNested(*column) ? Step::kAsJson : Step::kMismatch;
    } else if (type.kind == Node::kRecord) {
      PlanFields(step, wanted);
    } else {
      step.action = Step::kNested;
      AddChild(step, wanted.children.back(), &column->child(wanted.children.size() - 1));
    }
    return step;
  }

 private:
  void AddChild(Step& step, const ValueType& wanted, ColumnBuilder* column) {
    const size_t index = step.children.size();
    path_.emplace_back(&step.type, index);
    step.children.push_back(Plan(*step.type.children[index], wanted, column));
    path_.pop_back();
  }

  void PlanFields(Step& step, const ValueType& wanted) {
    step.action = Step::kNested;
    const Strings& names = step.type.names;
    const std::vector<int> places = resolver_.Fields(step.type, wanted);
    for (int i = 0; i < std::ssize(names); ++i) {
      const size_t field = std::ranges::find(places, i) - places.begin();
      field < places.size()
          ? AddChild(step, wanted.children[field], BuilderOfField(step.column, wanted, field))
          : AddChild(step, wanted, nullptr);
    }
    for (size_t i = 0; i < places.size(); ++i) {
      if (ColumnBuilder* field = places[i] < 0 ? BuilderOfField(step.column, wanted, i) : nullptr)
        step.absent.push_back(field);
    }
    if (step.column == &to_.root && !names.empty() &&
        std::ranges::all_of(places, [](int place) { return place < 0; }))
      step.stray_reason = ExplainStray(names, wanted);
  }

  void PlanBranches(Step& step, const ValueType& wanted) {
    const Node& type = step.type;
    const bool has_members = AvroResolver::HasMembers(type, wanted);
    step.action = has_members ? Step::kMember : Step::kUnion;
    const std::vector<int> members = resolver_.Members(type, wanted, path_);
    for (size_t choice = 0;
         const Node* branch : type.kind == Node::kUnion ? type.children : std::vector{&type}) {
      const int member = branch->kind == Node::kNull ? AvroResolver::kWhole : members[choice++];
      if (branch->kind == Node::kNull) {
        step.null_branch = step.children.size();
        step.children.push_back({*branch, step.column, 0, Step::kNull});
      } else if (member == AvroResolver::kWhole) {
        step.children.push_back(Plan(*branch, wanted, step.column));
      } else if (member >= 0) {
        step.children.push_back(
            Plan(*branch, wanted.children[member], BuilderOfField(step.column, wanted, member)));
      } else {
        const bool is_empty = has_members && !AvroType(*branch, Branches::kNamed);
        step.children.push_back(
            {*branch, is_empty ? nullptr : step.column, 0, is_empty ? Step::kSkip : Step::kHomeless});
      }
    }
  }

  AvroResolver& resolver_;
  const Destination& to_;
  AvroResolver::Path path_;
};

class AvroReader final : public SchemaReader {
 public:
  AvroReader(const WriterSchema& schema, SchemaHistory* history, const Destination& to)
      : resolver_(schema, history),
        schema_(resolver_.schema()),
        converter_(to.converter),
        problem_(to.problem),
        root_(Planner(resolver_, to).Plan(schema_.root(), to.columns, &to.root)) {}

  bool Add(std::string_view body) override {
    Input in(body);
    stray_reason_ = {};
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

  // The commonest steps cost no call.
  [[gnu::always_inline]] bool Read(Input& in, const Step& field) {
    const Step* chosen = &field;
    if (field.action == Step::kUnion) {
      // Branching on the index at once costs less, when mispredicted, than on the action that it leads to.
      const size_t index = in.Index(field.children.size());
      if (index == field.null_branch) {
        field.column->AddNull();
        return true;
      }
      chosen = &field.children[index];
    }
    const Step& step = *chosen;
    switch (step.action) {
      case Step::kNull: step.column->AddNull(); return true;
      case Step::kInteger: return converter_.AddInteger(in.Long(), *step.column);
      case Step::kText: return converter_.AddPaddedText(in.Bytes(), *step.column);
      case Step::kDouble: return converter_.AddReal(in.Floating<double>(), false, *step.column);
      default: return ReadOther(in, step);
    }
  }

  bool ReadOther(Input& in, const Step& step) {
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
      case Step::kLogical: return ReadLogical(in, step.logical, column);
      case Step::kUnion: return Read(in, step);
      case Step::kNested: return type.kind == Node::kRecord ? ReadRecord(in, step) : ReadItems(in, step);
      case Step::kMember: return ReadMember(in, step);
      case Step::kHomeless:
        return problem_.Set(
            fmt::format("the column has no place for the union's branch {}", Excerpt(ShortName(type))));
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
      case Node::kBoolean: return converter_.AddBoolean(in.Take(1)[0] != 0, column);
      case Node::kFloat: return converter_.AddReal(in.Floating<float>(), true, column);
      case Node::kEnum: return converter_.AddText(type.names[in.Index(type.names.size())], column);
      default: return converter_.AddBytes(BytesOf(in, type), column);
    }
  }

  bool ReadLogical(Input& in, const LogicalType& type, ColumnBuilder& column) {
    if (type.is_count()) return converter_.AddCount(in.Long(), type, column);
    if (type.kind == LogicalType::kJson) return converter_.AddJsonText(in.Bytes(), column);
    if (type.kind == LogicalType::kZoned) return converter_.AddSpelt(in.Bytes(), column);
    if (type.kind != LogicalType::kScaledDecimal) return converter_.AddEncoded(in.Bytes(), type, column);
    const int64_t scale = in.Long();
    if (!std::in_range<int16_t>(scale)) return problem_.Set(fmt::format("{} is no decimal's scale", scale));
    return converter_.AddDecimal(in.Bytes(), static_cast<int>(scale), column);
  }

  bool ReadRecord(Input& in, const Step& step) {
    for (const Step& field : step.children) {
      if (!Read(in, field)) [[unlikely]]
        return problem_.In(step.type.names[&field - step.children.data()]);
    }
    for (ColumnBuilder* field : step.absent) field->AddNull();
    if (!step.stray_reason.empty()) stray_reason_ = step.stray_reason;
    step.column->EndNested();
    return true;
  }

  bool ReadItems(Input& in, const Step& step) {
    const Node& type = step.type;
    ColumnBuilder& column = *step.column;
    int64_t index = 0;
    for (uint64_t left = 0; left > 0 || (left = in.BlockItems()) > 0; --left, ++index) {
      const std::string_view key = type.kind == Node::kMap ? in.Bytes() : "";
      if (type.kind == Node::kMap && !converter_.AddPaddedText(key, column.child(0))) return false;
      if (!Read(in, step.children[0])) return type.kind == Node::kMap ? problem_.In(key) : problem_.At(index);
    }
    if (type.kind == Node::kMap && column.HasRepeatedKey())
      return problem_.Set("it is ambiguous, since it has a key twice");
    column.EndNested();
    return true;
  }

  bool ReadMember(Input& in, const Step& step) {
    const Step& chosen = step.children[step.type.kind == Node::kUnion ? in.Index(step.children.size()) : 0];
    if (!Read(in, chosen)) return false;
    if (chosen.action == Step::kNull) return true;
    for (size_t i = 0; i < step.column->type().children.size(); ++i) {
      if (&step.column->child(i) != chosen.column) step.column->child(i).AddNull();
    }
    step.column->EndNested();
    return true;
  }

  AvroResolver resolver_;
  const AvroSchema& schema_;
  ExactConverter& converter_;
  Problem& problem_;
  Step root_;
  std::string json_;
};

}  // namespace

std::unique_ptr<SchemaReader> NewAvroReader(const WriterSchema& schema, SchemaHistory* history,
                                            const Destination& destination) {
  return std::make_unique<AvroReader>(schema, history, destination);
}

}  // namespace lakepipe::formats
