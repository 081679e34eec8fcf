#include "formats/json/parser/json_reader.h"

#include <arrow/array/array_base.h>

#include <nlohmann/json.hpp>
#include <random>

#include "base/limits.h"
#include "formats/columns/usual_values.h"
#include "support/support.h"

namespace lakepipe::formats {
namespace {

TEST(JsonReader, PicksValuesWhateverTheKeyOrder) {
  JsonReader reader;
  const int name = reader.Watch({"user", "name"});
  const int second = reader.Watch({"list", 1});
  for (const char* text : {R"({"user":{"name":"é\n"},"list":[1, {"a": [ ]} ]})",
                           "\xEF\xBB\xBF"
                           R"( {"list":[0,{"a": [ ]}],"x":1,"us\u0065r":{"z":0,"name":"\u00e9\n"}} )"}) {
    ASSERT_TRUE(reader.Read(text)) << reader.problem();
    EXPECT_EQ(reader.value(name).text, "é\n");
    EXPECT_EQ(reader.value(second).raw, R"({"a": [ ]})");
  }
}

TEST(JsonReader, ARepeatedKeyReplacesAllOfTheFirst) {
  JsonReader reader;
  const int inner = reader.Watch({"a", "b"});
  ASSERT_TRUE(reader.Read(R"({"a":{"b":1},"a":{"c":2}})"));
  EXPECT_TRUE(reader.value(inner).absent());
}

TEST(JsonReader, LimitsDepth) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  JsonReader reader;
  EXPECT_TRUE(reader.Read(nested(limits::kJsonDepth)));
  EXPECT_FALSE(reader.Read(nested(limits::kJsonDepth + 1)));
  EXPECT_FALSE(reader.Read(nested(100'000)));
}

TEST(JsonReader, AcceptsExactlyWhatAnotherParserDoes) {
  const std::vector<std::string> seeds = {
      R"({"a":[1,-2.5e3,true,null],"b":{"c":"x\u00e9\"y","d":{}},"e":false})", R"([[],{"a":0.10}," "])",
      R"("text")", "-12", "null"};
  const std::string alphabet = "{}[]\",:\\ \n0-.etfnu";
  std::mt19937 random(1);
  JsonReader reader;
  reader.Watch({"b", "c"});
  int accepted = 0;
  for (int i = 0; i < 200'000; ++i) {
    std::string text = seeds[random() % seeds.size()];
    for (size_t edits = 1 + random() % 3; edits > 0; --edits) {
      text.replace(random() % (text.size() + 1), random() % 2, random() % 2,
                   alphabet[random() % alphabet.size()]);
    }
    bool valid = true;
    try {
      std::ignore = nlohmann::json::parse(text);
    } catch (const nlohmann::json::parse_error&) {
      valid = false;
    } catch (const nlohmann::json::out_of_range&) {
      continue;  // A number beyond a double, which we keep as text.
    }
    ASSERT_EQ(reader.Read(text), valid) << text;
    accepted += valid ? 1 : 0;
  }
  EXPECT_GT(accepted, 10'000);
}

std::string Dump(const JsonReader& reader, const std::vector<int>& watched) {
  std::string text;
  const auto add = [&](const JsonValue& value) {
    if (value.kind != JsonValue::kMissing)
      text += fmt::format("{}<{}|{}>", static_cast<int>(value.kind), value.raw, value.text);
  };
  for (const JsonNode* node = &reader.tree(); node != reader.tree().next(); ++node) {
    text += fmt::format("\n{} {} ", node->key, node->size);
    add(node->value);
  }
  for (const int one : watched) add(reader.value(one));
  return text;
}

TEST(JsonReader, ALearntLayoutGivesWhatTheParserGives) {
  const std::vector<std::string> seeds = {
      R"({"a":[1,-2.5e3,true,null],"b":{"c":"a text of some length","d":{}},"":false,"n":1234567890123})",
      R"([ [], {"b": 0.10, "b": {"c": "é"}}, "" ])", R"({"b":{"c":1},"b":{"d":[7]}})", "{}",
      R"({"s":"[\"1\",\"2\"]","b":{"c":"\\é\/ and a longer tail\b\f\n\r\t"}})"};
  const std::string alphabet = std::string("{}[]\",:\\ \n\x1f!#019/-+.eEtfnu\x7f\xc3\xa9\xa2\xff") + '\0';
  const auto watch = [](JsonReader& reader) {
    reader.WatchTree();
    return std::vector{JsonReader::kRoot, reader.Watch({"b", "c"}), reader.Watch({"a", 1}),
                       reader.Watch({1, "b", "c"})};
  };
  std::mt19937 random(1);
  int matched = 0;
  for (const std::string& seed : seeds) {
    JsonReader taught;
    const auto watched = watch(taught);
    for (int i = 0; i < 30'000; ++i) {
      while (taught.Read(seed) && taught.layout() == 0) {
      }
      std::string text = seed;
      for (size_t edits = 1 + random() % 2; edits > 0; --edits)
        text.replace(random() % (text.size() + 1), random() % 3, random() % 2,
                     alphabet[random() % alphabet.size()]);
      // What follows a message in memory is the next one.
      const std::string padded =
          text + std::string(JsonReader::kPadding, alphabet[random() % alphabet.size()]);
      JsonReader fresh;
      watch(fresh);
      const bool valid = fresh.Read(text);
      ASSERT_EQ(taught.ReadPadded({padded.data(), text.size()}), valid) << text;
      if (!valid) continue;
      ASSERT_EQ(Dump(taught, watched), Dump(fresh, watched)) << text;
      matched += taught.layout() != 0 && text != seed ? 1 : 0;
    }
  }
  EXPECT_GT(matched, 3000);
}

TEST(UsualValues, NumbersAreThoseOfTheGeneralConversion) {
  std::mt19937_64 random(1);
  const auto digits = [&] { return std::to_string(random() >> random() % 64); };
  for (const ScalarType type : {ScalarType{ScalarType::kDouble},
                                {ScalarType::kInteger, 8},
                                {ScalarType::kInteger, 32},
                                {ScalarType::kInteger, 64}}) {
    ColumnBuilder quick({.scalar = type});
    ColumnBuilder general({.scalar = type});
    for (int i = 0; i < 100'000; ++i) {
      const std::string text =
          (i % 2 == 0 ? "-" : "") + digits() + (i % 3 == 0 ? "" : "." + digits()) + (i % 7 == 0 ? "e1" : "");
      const std::string padded = text + std::string(JsonReader::kPadding, ' ');
      const JsonValue value{JsonValue::kNumber, Trim(padded), Trim(padded)};
      if (!AddUsual(value, TimeZone(), quick)) continue;
      Scalar scalar;
      ASSERT_TRUE(Convert(value, type, TimeZone(), scalar)) << text;
      general.Add(scalar);
    }
    EXPECT_GT(quick.rows(), 1000);
    EXPECT_TRUE(quick.Finish()->Equals(general.Finish()));
  }
}

}  // namespace
}  // namespace lakepipe::formats
