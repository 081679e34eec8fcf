#include "formats/json/json_plan.h"

#include <arrow/array/array_base.h>

#include <numeric>
#include <random>

#include "support/support.h"

namespace lakepipe::formats {
namespace {

ValueType Leaf(ScalarType::Kind kind, int precision = 0, int scale = 0) {
  return {.scalar = {kind, precision, scale}};
}

MessageFormat EventFormat() {
  const ValueType text = Leaf(ScalarType::kString);
  const ValueType line{.shape = ValueType::kStruct,
                       .children = {text, Leaf(ScalarType::kInteger, 8), Leaf(ScalarType::kDecimal, 6, 2)},
                       .names = {"s", "n", "d"}};
  return {.encoding = MessageFormat::kJson,
          .columns = {
              .shape = ValueType::kStruct,
              .children = {Leaf(ScalarType::kInteger, 64),
                           Leaf(ScalarType::kDouble),
                           text,
                           Leaf(ScalarType::kBoolean),
                           Leaf(ScalarType::kTimestamp),
                           Leaf(ScalarType::kJson),
                           line,
                           {.shape = ValueType::kArray, .children = {line}},
                           {.shape = ValueType::kMap, .children = {text, Leaf(ScalarType::kInteger, 32)}},
                           text},
              .names = {"i", "f", "t", "b", "at", "j", "one", "many", "m", "a_name_of_more_than_16_bytes"}}};
}

std::vector<int> AllColumns(const MessageFormat& format) {
  std::vector<int> columns(format.columns.children.size());
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

class JsonPlanTest : public testing::Test {
 protected:
  // What follows a message in memory is the next one. Nothing if the plan leaves it to the tree.
  std::optional<DecodedRows> Planned(const std::string& text, char next = '1') {
    const std::string padded = text + std::string(JsonReader::kPadding, next);
    JsonPlan plan(format_, rows_, converter_, zone_);
    DecodedRows rows = rows_.Build(std::array{Message{std::string_view(padded).substr(0, text.size())}},
                                   [&](const Message& message) { return plan.Add(*message.bytes); });
    return rows.problems.empty() ? std::optional(std::move(rows)) : std::nullopt;
  }

  // The plan does not take a byte order mark.
  DecodedRows ByTree(const std::string& text) {
    const std::string padded = std::string(kByteOrderMark) + text + std::string(JsonReader::kPadding, ' ');
    return decoder_->Decode(
        std::array{Message{std::string_view(padded).substr(0, padded.size() - JsonReader::kPadding)}});
  }

  const MessageFormat format_ = EventFormat();
  TimeZone zone_;
  RowBuilder rows_{format_, AllColumns(format_)};
  ExactConverter converter_{format_, zone_, rows_.problem()};
  std::unique_ptr<MessageDecoder> decoder_ = NewDecoder(format_, AllColumns(format_), zone_);
};

TEST_F(JsonPlanTest, WhatItTakesGivesTheRowThatTheTreeGives) {
  const Strings seeds = {
      R"({"i":-120,"f":10.25,"t":"a text of more than thirty-two bytes","b":true,"at":"2026-03-02T10:00:00.5Z"})",
      R"({ "many" : [ {"n":7,"s":"é\n"} , null, {} ], "I" : 123456789012345678, "x":[1,{"y":null}], "f":1e-3 })",
      R"({"m":{"a":1,"b":null,"\u00e9":0},"one":{"d":12.5,"S":"\ud83d\ude00\/"},"j":{"k":[ ]},"\u0074":"0"})",
      R"({"a_name_of_more_than_16_bytes":"x","a_name_of_other_than16_bytes":2,"f":0.12345678901234,"schema":"s","t":1})"};
  const std::string alphabet = std::string(
                                   "{}[]\",:\\ \n\x1f"
                                   "019d/-+.eEtfnuaiI\xc3\xa9\xff") +
                               '\0';
  std::mt19937 random(1);
  for (const std::string& seed : seeds) {
    ASSERT_TRUE(Planned(seed)) << seed;
    int taken = 0;
    for (int i = 0; i < 15'000; ++i) {
      std::string text = seed;
      for (size_t edits = random() % 3; edits > 0; --edits)
        text.replace(random() % (text.size() + 1), random() % 3, random() % 2,
                     alphabet[random() % alphabet.size()]);
      if (i % 10 == 0) text.resize(random() % text.size());
      const auto planned = Planned(text, alphabet[random() % alphabet.size()]);
      if (!planned) continue;
      const DecodedRows expected = ByTree(text);
      ASSERT_TRUE(expected.problems.empty() && expected.strays.empty()) << text;
      for (const int column : AllColumns(format_))
        ASSERT_TRUE(planned->columns[column]->Equals(expected.columns[column])) << text;
      taken += text != seed ? 1 : 0;
    }
    EXPECT_GT(taken, 500);
  }
}

TEST_F(JsonPlanTest, LeavesWhatMayBeAmbiguousOrAnEnvelopeToTheTree) {
  for (const char* text :
       {R"({"i":1,"i":2})", R"({"I":1,"i":1})", R"({"i":1,"m":{"a":1,"a":2}})", R"({"other":1})",
        R"({"schema":null,"i":1})", R"({"t":"\ud83d"})", R"({"one":{"n":300}})"})
    EXPECT_FALSE(Planned(text)) << text;
}

TEST(KeyTable, TellsKeysApartThatDifferOnlyInTheirMiddle) {
  KeyTable table;
  const auto key = [](int number) { return fmt::format("the_start_{:04}_and_the_end{:16}", number, ""); };
  const auto unpadded = [](const std::string& text) { return Trim(text); };
  for (int number = 0; number < 100; ++number) table.Add(unpadded(key(number)), number);
  for (int number = 0; number < 100; ++number) EXPECT_EQ(table.Find(unpadded(key(number))), number);
  EXPECT_EQ(table.Find(unpadded(key(100))), KeyTable::kUnknown);
}

}  // namespace
}  // namespace lakepipe::formats
