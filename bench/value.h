#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lakepipe::bench {

// A message, or a part of one, before it has a format. A record holds all its fields, in its schema's order.
struct Value {
  enum class Kind { kAbsent, kBoolean, kInteger, kDouble, kText, kMillis, kRecord, kList, kMap };

  Kind kind = Kind::kAbsent;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<Value> parts;
  // As a part of a record or a map.
  std::string_view name;
  bool optional = false;

  static Value Boolean(bool value) { return {.kind = Kind::kBoolean, .integer = value ? 1 : 0}; }
  static Value Integer(uint64_t value) {
    return {.kind = Kind::kInteger, .integer = static_cast<int64_t>(value)};
  }
  static Value Hundredths(uint64_t count) {
    return {.kind = Kind::kDouble, .real = static_cast<double>(count) / 100};
  }
  static Value Text(std::string_view value) { return {.kind = Kind::kText, .text = std::string(value)}; }
  static Value Millis(int64_t value) { return {.kind = Kind::kMillis, .integer = value}; }

  void Add(std::string_view part_name, Value part) {
    parts.push_back(std::move(part));
    parts.back().name = part_name;
  }
  void AddOptional(std::string_view part_name, Value part) {
    part.optional = true;
    Add(part_name, std::move(part));
  }
};

}  // namespace lakepipe::bench
