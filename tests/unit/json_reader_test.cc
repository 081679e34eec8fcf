#include "formats/json_reader.h"

#include <nlohmann/json.hpp>
#include <random>

#include "base/limits.h"
#include "support.h"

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

}  // namespace
}  // namespace lakepipe::formats
