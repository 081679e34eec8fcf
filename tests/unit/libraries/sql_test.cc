#include <random>

#include "sql/script.h"
#include "sql/statement.h"
#include "support/support.h"

namespace lakepipe::sql {
namespace {

TEST(Script, SplitsOnlyAtRealSemicolons) {
  const std::string text = "SELECT ';' -- ;\n; /* ; /* ; */ */ ; SELECT `a;b`, \"\\\";\"";
  const Script script = SplitScript(text);
  ASSERT_EQ(script.statements.size(), 2U);
  EXPECT_EQ(text.substr(script.statements[1].begin), "SELECT `a;b`, \"\\\";\"");
  EXPECT_TRUE(script.last_is_open);
  EXPECT_TRUE(SplitScript("SELECT 'a;").last_is_open);
  EXPECT_FALSE(SplitScript("SELECT 1; -- done").last_is_open);
}

TEST(Parser, RefusesDeepNestingOfEveryKind) {
  const auto repeat = [](std::string_view text) {
    std::string out;
    for (int i = 0; i < 20'000; ++i) out += text;
    return out;
  };
  for (const std::string& text :
       {"SELECT " + repeat("("), "SELECT " + repeat("NOT "), "SELECT " + repeat("- ") + "a",
        "SELECT 1" + repeat("+1"), "SELECT a" + repeat("[0]"), "SELECT 1" + repeat(" UNION SELECT 1"),
        "SELECT * FROM t" + repeat(", t"), "SELECT * FROM " + repeat("("), "SELECT 1::" + repeat("ARRAY<"),
        "SELECT 1::INT" + repeat("[]"), "SELECT " + repeat("f(")}) {
    EXPECT_EQ(CodeOf([&] { ParseStatement(text); }), "limit_exceeded") << text.substr(0, 40);
  }
}

TEST(Parser, GivesAPositionForEveryMangledStatement) {
  const std::string statement =
      "CREATE PIPE IF NOT EXISTS s.p A = 'x' AS COPY INTO t (a) FROM (WITH w AS (SELECT 1e3, -.5, X'0A') "
      "SELECT CASE WHEN a IS NOT NULL "
      "THEN j['k']::DECIMAL(4,2) END, transform(b, (x, i) -> x), sum(c) OVER (ORDER BY d ROWS 1 PRECEDING), "
      "INTERVAL '1 2' DAY TO HOUR "
      "FROM w LEFT JOIN u USING (a) LATERAL VIEW explode(e) v AS f WHERE g IN (SELECT 1) GROUP BY 1 LIMIT 2)";
  ParseStatement(statement);
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    std::string text = statement;
    text.replace(random() % text.size(), random() % 12,
                 statement.substr(random() % statement.size(), random() % 12));
    try {
      ParseStatement(text);
    } catch (const Error& error) {
      ASSERT_TRUE(error.span() && error.span()->begin <= text.size()) << text << ": " << error.message();
    }
  }
}

TEST(Parser, SuggestsOnlyWhatIsNearAndLegalThere) {
  const auto suggestion = [](const char* text) -> std::string {
    try {
      ParseStatement(text);
    } catch (const Error& error) {
      return error.hint().starts_with("Did you mean") ? error.hint() : "none";
    }
    return "no error";
  };
  EXPECT_EQ(suggestion("FROM t LIMIT 1"), "none");
  EXPECT_EQ(suggestion("CREATE TABLE t (id INT, CHECK KEY)"), "none");
  EXPECT_EQ(suggestion("ALTER TABLE t ADD PARTITION days(at)"), "none");
  EXPECT_EQ(suggestion("SELECT id FORM t"), "Did you mean FROM?");
  EXPECT_EQ(suggestion("SELECT id FROM t WERE id = 1"), "Did you mean WHERE?");
  EXPECT_EQ(suggestion("DORP TABLE t"), "Did you mean DROP?");
  EXPECT_EQ(suggestion("DELETE FORM t"), "Did you mean FROM?");
}

TEST(Types, ParseWhatTheyPrint) {
  for (const char* text :
       {"struct<`a b`:map<string,array<decimal(9,2)>>,`select`:varchar(3),Mixed:char(2)>", "timestamp_ntz"}) {
    EXPECT_EQ(ParseType(text).ToString(), text);
  }
}

}  // namespace
}  // namespace lakepipe::sql
