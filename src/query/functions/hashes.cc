#include "query/functions/function.h"

namespace lakepipe::query {
namespace {

constexpr int kSparkSeed = 42;

// The bytes that Spark hashes for a value.
std::string BytesOf(Call& call, const Value& value) {
  Binder& binder = call.binder;
  const auto integer = [&](const std::string& sql, int width) {
    return binder.Native("integer_bytes", fmt::format("({})::BIGINT, {}", sql, width));
  };
  const Type& type = value.type;
  if (type.is_textual() || type.kind == Type::kBinary)
    return binder.Cast(binder.Coerce(value, type.kind == Type::kJson ? Type::kString : type), Type::kBinary)
        .sql;
  if (type.kind == Type::kNull || type.kind == Type::kBoolean || type.is_integer())
    return integer(value.sql, type.kind == Type::kBigInt ? 8 : 4);
  if (type.kind == Type::kDate) return integer(value.sql + " - DATE '1970-01-01'", 4);
  if (type.is_datetime()) return integer("epoch_us(" + value.sql + ")", 8);
  if (type.kind == Type::kDecimal && type.precision <= 18)
    return integer("replace(" + value.sql + "::VARCHAR, '.', '')", 8);
  if (!type.is_floating()) call.Refuse("values that are not nested, and decimals of up to 18 digits");
  const int width = type.kind == Type::kFloat ? 4 : 8;
  return integer(binder.Native("float_bits", fmt::format("{}::DOUBLE, {}", value.sql, width)), width);
}

// Each value's hash seeds the next, and NULLs are passed over.
Value Hash(Call& call) {
  Strings bytes;
  for (const Value& arg : call.args)
    bytes.push_back(fmt::format("{{'seed': 0::BIGINT, 'bytes': {}}}", BytesOf(call, arg)));
  return Typed(
      fmt::format(
          "struct_extract(list_reduce([{}], lambda s, v: {{'seed': coalesce({}, s.seed), 'bytes': v.bytes}}, "
          "{{'seed': {}::BIGINT, 'bytes': ''::BLOB}}), 'seed')",
          Join(bytes), call.binder.Native(call.name(), "v.bytes, s.seed", OnError::kNull), kSparkSeed),
      call.name() == "hash" ? Type::kInt : Type::kBigInt);
}

}  // namespace

void AddHashFunctions(FunctionTable& table) {
  table.Add("hash xxhash64", 1, kAny, Hash);
  table.Add({
      {"crc32", "binary -> bigint", "lp_crc32($1, $E)"},
      {"md5", "binary -> string", "md5($1)"},
      {"sha sha1", "binary -> string", "sha1($1)"},
      {"sha2", "binary int -> string", "lower(hex(lp_sha2($1, $2, $E)))"},
  });
}

}  // namespace lakepipe::query
