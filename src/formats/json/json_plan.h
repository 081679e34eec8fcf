#pragma once

#include <unordered_map>

#include "formats/columns/exact.h"
#include "formats/columns/row_builder.h"
#include "formats/json/key_table.h"
#include "formats/json/parser/json_scanner.h"

namespace lakepipe::formats {

// Reads a message straight into its columns in one pass, at any order of keys, by a plan compiled from the
// columns. It takes only what is plainly right, and leaves the rest, and every explanation, to the decoder
// that builds a tree. Not thread-safe.
class JsonPlan {
 public:
  // The references must outlive it.
  JsonPlan(const MessageFormat& format, RowBuilder& rows, ExactConverter& converter, const TimeZone& zone);

  // Makes the keys of that column's structs, or of all, count as unfamiliar if they are no field.
  void LetGrow(std::optional<size_t> column, bool gains_fields);
  // False, having added nothing, if the message needs the tree.
  bool Add(std::string_view text);

 private:
  // How one JSON value goes into one column.
  struct Step {
    enum Action : uint8_t { kText, kInteger, kReal, kScalar, kStruct, kArray, kMap };

    explicit Step(ColumnBuilder& builder);
    void LetGrow(bool gains_fields);
    int FieldNamed(std::string_view key) const;

    Action action;
    bool grows = false;
    int most_digits = 0;  // That are sure to fit an integer.
    ColumnBuilder& column;
    std::vector<Step> children;
    std::unordered_map<std::string, int> by_lower_name;
    KeyTable keys;  // Gives a child, or one of the numbers below 0.
  };

  bool Read(std::string_view text);
  const char* ReadValue(const char* at, Step& step);
  const char* ReadConverted(const char* at, ColumnBuilder& column);
  // Leaves the row open.
  const char* ReadFields(const char* at, Step& step);
  const char* ReadElements(const char* at, Step& step);
  const char* ReadEntries(const char* at, Step& step);
  const char* SkipStranger(const char* at, const Step& step);
  int Learn(Step& step, std::string_view key);

  RowBuilder& rows_;
  ExactConverter& converter_;
  const TimeZone& zone_;
  bool opens_envelopes_;
  Step root_;
  JsonScanner scanner_;
  bool is_unfamiliar_ = false;
  // After messages that needed the tree, ever more are not tried at all.
  int failures_ = 0;
  int untried_ = 0;
};

}  // namespace lakepipe::formats
