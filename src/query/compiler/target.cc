#include <algorithm>

#include "query/compiler/binder.h"
#include "query/table_columns.h"

// Makes a query's rows fit a table: positions, casts, defaults, generated columns and constraints.
namespace lakepipe::query {
namespace {

using sql::ColumnDefinition;

std::vector<const ColumnDefinition*> FilledColumns(const Target& target) {
  std::vector<const ColumnDefinition*> filled;
  Strings names;
  for (const ColumnDefinition& column : target.columns) {
    names.push_back(column.name);
    if (target.listed_columns.empty() && !column.generated) filled.push_back(&column);
  }
  for (const std::string& name : target.listed_columns) {
    const auto column = std::ranges::find(target.columns, name, &ColumnDefinition::name);
    if (column == target.columns.end()) {
      throw Error(kNotFound, "table {} has no column {}", target.name, sql::QuoteName(name))
          .Hint("{}", Suggest(name, names));
    }
    if (column->generated)
      throw Error(kInvalid, "the column {} is generated", sql::QuoteName(name)).Hint("Leave it out");
    if (std::ranges::contains(filled, &*column))
      throw Error(kInvalid, "the column {} is listed twice", sql::QuoteName(name));
    filled.push_back(&*column);
  }
  return filled;
}

bool HoldsStruct(const Type& type) {
  return type.kind == Type::kStruct || std::ranges::any_of(type.children, HoldsStruct);
}

// Puts a struct's fields in the column's order, with NULL for those that the column has gained.
Value Rearranged(Binder& binder, const Value& value, const Type& to, bool always) {
  if (value.type == to || value.type.kind != to.kind || !HoldsStruct(to)) return value;
  const auto each = [&](const Value& list) {
    return binder.Transform(
        list, [&](const Value& element) { return Rearranged(binder, element, to.children.back(), always); });
  };
  if (to.kind == Type::kArray) return each(value);
  if (to.kind == Type::kMap) {
    return BuildMap({"map_keys(" + value.sql + ")", Type::Array(value.type.children[0])},
                    each({"map_values(" + value.sql + ")", Type::Array(value.type.children[1])}));
  }
  const Strings& given = value.type.names;
  const auto place_in = [](const Strings& names, const std::string& name) -> size_t {
    return std::ranges::find_if(names,
                                [&](const std::string& other) { return EqualsIgnoreCase(name, other); }) -
           names.begin();
  };
  const bool by_name =
      (always || given.size() < to.names.size()) && std::ranges::all_of(given, [&](const std::string& name) {
        return place_in(to.names, name) < to.names.size();
      });
  if (!by_name && given.size() != to.names.size()) return value;
  Values fields;
  Type type = to;
  for (size_t i = 0; i < to.names.size(); ++i) {
    const size_t place = by_name ? place_in(given, to.names[i]) : i;
    fields.push_back(place < given.size()
                         ? Rearranged(binder, StructField(value, place), to.children[i], always)
                         : NullOf(to.children[i]));
    type.children[i] = fields.back().type;
  }
  return type == value.type ? value : BuildStruct(value, fields, type);
}

// Errors name the column, and point at the statement rather than into a stored expression.
Value ForColumn(Binder& binder, const ColumnDefinition& column, const std::function<Value()>& bind) {
  try {
    return binder.Coerce(bind(), WithoutLengths(column.type));
  } catch (const Error& error) {
    throw Error(error.code(), "column {}: {}", sql::QuoteName(column.name), error.message())
        .Hint("{}", error.hint());
  }
}

Value CheckLengths(Binder& binder, const Value& value, const Type& type, const std::string& column) {
  if (WithoutLengths(type) == type) return value;
  const auto check_all = [&](const std::string& list, size_t child) {
    return binder.Transform({list, Type::Array(value.type.children[child])}, [&](const Value& element) {
      return CheckLengths(binder, element, type.children[child], column);
    });
  };
  if (type.kind == Type::kArray) return check_all(value.sql, 0);
  if (type.kind == Type::kMap) {
    return BuildMap(check_all("map_keys(" + value.sql + ")", 0),
                    check_all("map_values(" + value.sql + ")", 1));
  }
  if (type.kind == Type::kStruct) {
    Values fields;
    for (size_t i = 0; i < type.children.size(); ++i)
      fields.push_back(CheckLengths(binder, StructField(value, i), type.children[i], column));
    return BuildStruct(value, fields, value.type);
  }
  const Value problem =
      TextLiteral(fmt::format("' is too long for the column {} {}", column, Upper(type.ToString())));
  return binder.Derive(fmt::format("if(length(rtrim(a)) > b, raise_error(concat(\"'\", left(a, 80), c)), {})",
                                   type.padded ? "rpad(a, b)" : "left(a, b)"),
                       {value, IntegerLiteral(type.precision), problem});
}

Block Assign(Compilation& compilation, const sql::Query& query, const Target& target) {
  const std::vector<const ColumnDefinition*> filled = FilledColumns(target);
  if (query.from && query.from->kind == sql::TableRef::kValues && query.items[0].text.empty()) {
    compilation.inserted_rows = &*query.from;
    for (const ColumnDefinition* column : filled)
      compilation.inserted_types.push_back(WithoutLengths(column->type));
  }
  const Relation rows = compilation.AsRelation(CompileQuery(compilation, query, nullptr), nullptr);
  if (rows.scope.columns.size() != filled.size()) {
    Strings names;
    for (const ColumnDefinition* column : filled) names.push_back(column->name);
    throw Error(kInvalid, "the query gives {} column(s), but table {} takes {}: {}",
                rows.scope.columns.size(), target.name, filled.size(), Excerpt(Join(names), 400))
        .Hint("Columns are matched by position. To fill only some, list them after the table's name");
  }
  const Scope no_columns{.carrier = rows.scope.carrier};
  Binder binder(compilation, no_columns);
  std::vector<ScopeColumn> columns;
  for (const ColumnDefinition& column : target.columns) {
    if (column.generated) continue;
    const size_t position = std::ranges::find(filled, &column) - filled.begin();
    const Value value = ForColumn(binder, column, [&] {
      if (position < filled.size())
        return Rearranged(binder, rows.scope.columns[position].value, WithoutLengths(column.type),
                          target.fields_by_name);
      if (column.default_value) return binder.Bind(sql::ParseExpression(column.default_value->text));
      if (column.not_null)
        throw Error(kInvalid, "it is NOT NULL and has no default").Hint("Add it to the column list");
      return NullOf(Type::kNull);
    });
    columns.push_back({column.name, value});
  }
  return compilation.Select(rows, std::move(columns));
}

Block Complete(Compilation& compilation, const Relation& assigned, const Target& target) {
  Binder binder(compilation, assigned.scope);
  std::vector<ScopeColumn> columns;
  size_t next = 0;
  for (const ColumnDefinition& column : target.columns) {
    Value value = column.generated
                      ? ForColumn(binder, column,
                                  [&] { return binder.Bind(sql::ParseExpression(column.generated->text)); })
                      : assigned.scope.columns[next++].value;
    value = CheckLengths(binder, value, column.type, column.name);
    if (column.is_uuid) {
      value = binder.Derive("if(NOT a RLIKE b, raise_error(concat(\"'\", left(a, 80), c)), a)",
                            {value, TextLiteral(R"(\A[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\z)"),
                             TextLiteral("' is not a UUID, which the column " + column.name + " holds")});
    }
    if (column.not_null) {
      value = {fmt::format("coalesce({}, {})", value.sql,
                           binder.Fail(TextLiteral("NULL in the NOT NULL column " + column.name).sql)),
               value.type};
    }
    const Type stored = StorageType(column.type);
    columns.push_back({column.name, value.type == stored ? value : Typed(value.sql, stored)});
  }
  return compilation.Select(assigned, std::move(columns));
}

}  // namespace

Block CompileForTarget(Compilation& compilation, const sql::Query& query, const Target& target) {
  return Located(target.span, [&] {
    return Complete(compilation, compilation.AsRelation(Assign(compilation, query, target), nullptr), target);
  });
}

}  // namespace lakepipe::query
