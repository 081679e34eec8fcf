#pragma once

#include "query/compiler/binder.h"

namespace lakepipe::query {

struct Call {
  Binder& binder;
  const sql::Expr& expr;
  Values args;
  // For aggregates: FILTER and OVER, which follow the closing parenthesis.
  std::string suffix;

  const std::string& name() const { return expr.text; }
  // Throws unless that argument is a literal.
  const std::string& Literal(size_t index, std::string_view what) const;
  // Casts JSON to an array, and throws for other kinds.
  const Value& Require(size_t index, Type::Kind kind);
  [[noreturn]] void Refuse(std::string_view expected) const;
};

// A function is either written out in C++, or is one or more overloads of this form.
struct Overload {
  // Separated by spaces.
  std::string_view names;
  // "string int -> string". A parameter is a type, which the argument is cast to, or one of
  //   any, array, map   taken as they are
  //   integral          any integer type
  //   same              cast to the common type of all such parameters
  //   element           cast, with the first argument's elements, to their common type
  //   local             the wall-clock time of a date or timestamp
  //   regex, pattern    a string, checked at once if it is a literal
  // The last may end in "..." to repeat. The result is a type, or `first` or `element` for the first
  // argument's type or element type.
  std::string_view signature;
  // With a result: DuckDB SQL, in which $1 is the first argument, $* all of them, $Z the zone, $E what a
  // failure does ($N makes it give NULL), $D DISTINCT, and $W an aggregate's suffix. Without: Spark SQL over
  // a, b, c...
  std::string_view body;
};

struct Function {
  enum Kind { kScalar, kVolatile, kAggregate, kWindow };
  Kind kind = kScalar;
  size_t least = 0;
  size_t most = 0;
  std::function<Value(Call&)> compile;
  std::vector<Overload> overloads;
};

// For a function that takes any number of arguments.
inline constexpr size_t kAny = SIZE_MAX;

class FunctionTable {
 public:
  void Add(std::initializer_list<Overload> overloads, Function::Kind kind = Function::kScalar);
  // If the name has overloads too, `compile` can pass the call on to ApplyOverloads.
  void Add(std::string_view names, size_t least, size_t most, const std::function<Value(Call&)>& compile,
           Function::Kind kind = Function::kScalar);

  std::map<std::string, Function> functions;
};

const Function* FindFunction(const std::string& name);
Value Apply(const Function& function, Call& call);
Value ApplyOverloads(Call& call);

void AddOperators(FunctionTable& table);
void AddArithmetic(FunctionTable& table);
void AddMathFunctions(FunctionTable& table);
void AddStringFunctions(FunctionTable& table);
void AddDateFunctions(FunctionTable& table);
void AddCollectionFunctions(FunctionTable& table);
void AddLambdaFunctions(FunctionTable& table);
void AddJsonFunctions(FunctionTable& table);
void AddHashFunctions(FunctionTable& table);
void AddFormatFunctions(FunctionTable& table);
void AddAggregates(FunctionTable& table);

// Shared between the families.
Value Arithmetic(Binder& binder, char operation, Value left, Value right, OnError on_error = OnError::kFail);
Value DivideDecimals(Binder& binder, const Value& left, const Value& right, const Type& result,
                     OnError on_error);
Value ShiftTime(Binder& binder, const Value& time, const Value& interval);
Value Subscript(Binder& binder, const Value& owner, const Value& index);

}  // namespace lakepipe::query
