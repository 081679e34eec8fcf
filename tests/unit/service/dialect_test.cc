#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "in_process.h"
#include "support/support.h"

namespace lakepipe {
namespace {

// Holds our answers against those that Spark gave, which tests/e2e/test_against_spark.py records and checks.
class Dialect : public testing::TestWithParam<std::string> {
 protected:
  // Null if it is refused.
  Json Ours(const std::string& sql) try { return server_.Rows(sql); } catch (const Error& error) {
    EXPECT_TRUE(error.code() != kInternal && !error.message().contains("cannot be run"))
        << sql << ": " << error.message();
    return nullptr;
  }

  InProcess server_;
};

// The type and the text of a value. Binary ones are compared as bytes.
std::string TypeAndText(const std::string& expression, bool is_binary) {
  return fmt::format("typeof({0}), {1}({0}{2})", expression, is_binary ? "hex" : "CAST(",
                     is_binary ? "" : ") AS STRING");
}

// Doubles may differ in their last digits, as two math libraries do.
bool IsClose(const Json& ours, const Json& theirs) {
  if (!ours.is_string() || !theirs.is_string()) return false;
  const double one = std::strtod(ours.get<std::string>().c_str(), nullptr);
  const double other = std::strtod(theirs.get<std::string>().c_str(), nullptr);
  return one != 0 && std::isfinite(one) && std::isfinite(other) &&
         std::abs(one - other) <= 1e-14 * std::max(std::abs(one), std::abs(other));
}

// Each row has a type and a text for each value.
bool Agree(const Json& ours, const Json& theirs) {
  if (ours.is_null() || theirs.is_null() || ours.size() != theirs.size()) return ours == theirs;
  for (size_t row = 0; row < ours.size(); ++row) {
    for (size_t i = 0; i < ours[row].size(); i += 2) {
      const Json& type = ours[row][i];
      const Json& text = ours[row][i + 1];
      if (type != theirs[row].at(i)) return false;
      if (text != theirs[row].at(i + 1) && !(type == "double" && IsClose(text, theirs[row][i + 1])))
        return false;
    }
  }
  return true;
}

// What a file of tests/spark asks.
Strings QuestionsIn(const std::string& name) {
  Strings questions;
  for (const std::string& line : LinesOf(fmt::format("tests/spark/{}.txt", name))) {
    if (line.starts_with('#')) continue;
    for (const auto part : std::views::split(line, std::string_view(" ; ")))
      questions.emplace_back(part.begin(), part.end());
  }
  return questions;
}

TEST_P(Dialect, AnswersAsSparkDid) {
  const Strings lines = LinesOf(GetParam());
  const Json head = Json::parse(lines.at(0));
  server_.Rows(fmt::format("SET TIME ZONE '{}'", head.at("zone").get<std::string>()));
  Strings recorded;
  for (const std::string& line : lines | std::views::drop(1)) {
    Json entry = Json::parse(line);
    const std::string& question = recorded.emplace_back(entry.at("of"));
    const bool must_fail = question.starts_with('!');
    const std::string sql =
        entry.contains("sql")
            ? head.at("with").get<std::string>() + entry["sql"].get<std::string>()
            : "SELECT " + TypeAndText(question.substr(must_fail ? 1 : 0), entry.value("is_binary", false));
    Json ours = Ours(sql);
    if (entry.value("in_any_order", false) && !ours.is_null()) {
      std::sort(ours.begin(), ours.end());
      std::sort(entry["rows"].begin(), entry["rows"].end());
    }
    EXPECT_TRUE(Agree(ours, entry["rows"]) && must_fail == ours.is_null())
        << question << ": ours " << ours << ", Spark's " << entry["rows"];
  }
  EXPECT_TRUE(recorded == QuestionsIn(head.at("file")))
      << "the answers are for other questions. Run: make record";
}

INSTANTIATE_TEST_SUITE_P(All, Dialect, testing::ValuesIn(FilesIn("tests/spark/answers", ".jsonl")),
                         NameOfFile);

}  // namespace
}  // namespace lakepipe
