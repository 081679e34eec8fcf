#include <gtest/gtest.h>

#include "in_process.h"

namespace lakepipe {
namespace {

// `pattern` with itself in the place of its @, so many times.
std::string Nested(const std::string& pattern, int depth, std::string innermost) {
  for (int level = 0; level < depth; ++level) innermost = ReplaceAll(pattern, "@", innermost);
  return innermost;
}

// Each of these gives back its @, which it needs more than once.
TEST(Nesting, AnExpressionGrowsOnlyWithItsText) {
  InProcess server;
  for (const char* pattern : {"int(@ BETWEEN 1 AND 1)",
                              "int(1 BETWEEN @ AND 2)",
                              "int(1 BETWEEN 0 AND @)",
                              "nullif(@, 0)",
                              "coalesce(@, int(s))",
                              "coalesce(int(missing), @, int(s))",
                              "int(n = 1 AND @ = 1)",
                              "int(@ = 1 OR int(s) = 2)",
                              "pmod(@, 5)",
                              "int(1 / @)",
                              "@ % (n + 1)",
                              "CASE @ WHEN 0 THEN 0 WHEN 1 THEN 1 END",
                              "array(0, 1)[@]",
                              "element_at(array(@), 1)",
                              "sequence(@, 3)[0]",
                              "array_distinct(array(@))[0]",
                              "int(right(string(@), 1))",
                              "length(string(array(@))) - 2",
                              "int(array_join(array(string(@)), ','))",
                              "CAST(struct(@, 2) AS STRUCT<a: TINYINT, b: TINYINT>).a",
                              "int(bigint(@))"}) {
    const std::string sql = fmt::format("SELECT {} FROM VALUES (1, '1', string(NULL)) t(n, s, missing)",
                                        Nested(pattern, 24, "n"));
    EXPECT_EQ(server.Rows(sql).dump(), "[[1]]") << pattern;
  }
}

TEST(Nesting, ALongOperandIsStillSkippedWhereAnEarlierOneDecides) {
  InProcess server;
  const std::string failing = Nested("pmod(@, 5)", 8, "int(s)");
  const std::string sql = fmt::format(
      "SELECT n = 0 OR {0} = 1, n = 1 AND {0} = 1, coalesce(nullif(n, 1), {0}, 7), if(n = 0, 9, {0}), "
      "n BETWEEN 1 AND {0} FROM VALUES (0, 'x'), (1, '1'), (1, NULL) t(n, s)",
      failing);
  EXPECT_EQ(server.Rows(sql).dump(), "[[true,false,0,9,false],[true,true,1,1,true],[null,null,7,null,null]]");
}

TEST(Nesting, ALongOrKeepsItsThreeAnswers) {
  InProcess server;
  Strings terms;
  for (int value = 0; value < 5000; ++value) terms.push_back(fmt::format("n = {}", value));
  EXPECT_EQ(server.Rows(fmt::format("SELECT {} FROM VALUES (4999), (5000), (NULL) t(n)", Join(terms, " OR ")))
                .dump(),
            "[[true],[false],[null]]");
}

TEST(Nesting, ARandomOperandIsDrawnOnce) {
  InProcess server;
  const Json rows = server.Rows(
      "SELECT count_if(nullif(int(rand() * 2), 1) = 1) "
      "FROM explode(sequence(1, 1000))");
  EXPECT_EQ(rows.dump(), "[[0]]");
  EXPECT_LT(
      server.Rows("SELECT count_if(rand() BETWEEN 0.5 AND 0.501) FROM explode(sequence(1, 1000))")[0][0], 50);
}

TEST(Nesting, ATypeWorksUpToItsLimitAndIsRefusedBeyond) {
  InProcess server;
  struct Case {
    const char* type;
    const char* value;
    int deepest;
  };
  for (const auto& [type, value, deepest] : {Case{"STRUCT<a: @>", "named_struct('a', @)", 62},
                                             {"ARRAY<@>", "array(@)", 62},
                                             {"MAP<INT, @>", "map(1, @)", 31}}) {
    server.Rows(fmt::format("CREATE OR REPLACE TABLE t (c {})", Nested(type, deepest, "INT")));
    server.Rows(fmt::format("INSERT INTO t SELECT {}", Nested(value, deepest, "7")));
    EXPECT_TRUE(server.Rows("SELECT c FROM t").dump().contains("7")) << type;
    for (const std::string& sql : {fmt::format("CREATE TABLE u (c {})", Nested(type, deepest + 1, "INT")),
                                   fmt::format("SELECT {}", Nested(value, 64, "7"))}) {
      try {
        server.Rows(sql);
        ADD_FAILURE() << sql;
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), kLimitExceeded) << error.message();
      }
    }
  }
}

}  // namespace
}  // namespace lakepipe
