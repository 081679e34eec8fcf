#pragma once

#include "planning/core/options.h"
#include "sql/ast.h"
#include "store/objects.h"

namespace lakepipe::planning {

// The options of a source or a sink, under their names in lower case.
class ConnectorOptions {
 public:
  explicit ConnectorOptions(const store::Options& stored) : values_(stored) {}
  // Errors then point into the statement. Flink's spellings of formats become ours.
  explicit ConnectorOptions(const sql::Options& written);

  ConnectorOptions With(const store::Options& values) const {
    ConnectorOptions copy = *this;
    copy.values_ = values;
    return copy;
  }

  const store::Options& values() const { return values_; }
  bool Has(const std::string& key) const { return values_.contains(key); }
  sql::Option At(const std::string& key) const {
    return {key, Text(key), spans_.contains(key) ? spans_.at(key) : Span()};
  }
  std::string Text(const std::string& key, const std::string& fallback = "") const {
    return Has(key) ? values_.at(key) : fallback;
  }
  // The first choice is the default.
  std::string Choice(const std::string& key, const Strings& choices) const {
    return Has(key) ? ChoiceOption(At(key), choices) : Lower(choices[0]);
  }
  bool Flag(const std::string& key) const { return Has(key) && BooleanOption(At(key)); }

  void RequireKnown(const Strings& known) const {
    for (const auto& [key, value] : values_) {
      if (!std::ranges::contains(known, key)) RefuseOption(At(key), known);
    }
  }

  // Empty if it is not given.
  std::string BadData() const {
    return Has("bad_data") ? Choice("bad_data", {"dead_letter", "fail", "drop"}) : "";
  }

 private:
  store::Options values_;
  std::map<std::string, Span> spans_;
};

}  // namespace lakepipe::planning
