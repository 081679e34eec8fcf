#pragma once

#include <unordered_map>

#include "formats/columns/exact.h"
#include "formats/columns/row_builder.h"
#include "formats/json/key_table.h"
#include "formats/json/minute_cache.h"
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
  struct Step;

  // Most producers keep their keys in one order. Then comparing bytes finds a field sooner than a look-up.
  struct Expectation {
    static constexpr size_t kMostBytes = 32;

    void Learn(std::string_view written, Step& found);
    bool Holds(const char* at) const;

    Step* field = nullptr;
    size_t size = 0;
    std::array<char, kMostBytes> text{};  // From the key's quote to its value.
  };

  // How one JSON value goes into one column.
  struct Step {
    enum Action : uint8_t { kText, kInteger, kReal, kInstant, kBoolean, kScalar, kStruct, kArray, kMap };

    explicit Step(ColumnBuilder& builder);
    void LetGrow(bool gains_fields);
    int FieldNamed(std::string_view key) const;

    Action action = kScalar;
    bool grows = false;
    int most_digits = 0;  // That are sure to fit an integer.
    ColumnBuilder& column;
    Expectation next;  // After this field.
    MinuteCache minutes;

    std::vector<Step> children;
    KeyTable keys;  // Gives a child, or one of the numbers below 0.
    std::unordered_map<std::string, int> by_lower_name;
    Expectation first;
    // After two objects with keys in another order, so many go without expectations.
    bool was_surprised = false;
    int unexpectant = 0;
  };

  bool Read(std::string_view text);
  const char* ReadValue(const char* at, Step& step);
  const char* ReadConverted(const char* at, ColumnBuilder& column);
  // Leaves the row open.
  const char* ReadFields(const char* at, Step& step);
  // Returns where the value of the key at `at` begins. `field` stays null if it is no field's.
  const char* FindField(const char* at, Step& step, Step*& field);
  const char* ReadElements(const char* at, Step& step);
  const char* ReadEntries(const char* at, Step& step);
  const char* SkipStranger(const char* at, const Step& step);
  int Learn(Step& step, std::string_view key);

  RowBuilder& rows_;
  ExactConverter& converter_;
  const TimeZone& zone_;
  bool opens_envelopes_;
  Step root_;
  const Step* envelope_field_ = nullptr;  // Its key must be looked at each time.
  JsonScanner scanner_;
  bool is_unfamiliar_ = false;
  // After messages that needed the tree, ever more are not tried at all.
  int failures_ = 0;
  int untried_ = 0;
};

}  // namespace lakepipe::formats
