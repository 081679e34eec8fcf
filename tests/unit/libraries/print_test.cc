#include "sql/print.h"

#include "sql/table_names.h"
#include "support/support.h"

namespace lakepipe::sql {
namespace {

TEST(Print, GivesBackWhatParsesToTheSame) {
  const auto print = [](const Statement& statement) {
    return std::visit(
        [](const auto& one) -> std::string {
          if constexpr (requires { Print(one); }) return Print(one);
          return "cannot be printed";
        },
        statement);
  };
  for (const char* text :
       {"CREATE PIPE `a b`.p OPTIONS ('k' = 'v') AS COPY INTO t FROM (SELECT 1)",
        "CREATE OR REPLACE STREAMING PIPELINE p COMMENT 'c' WITH () AS INSERT INTO t SELECT 1",
        "ALTER PIPE 'id' SET OPTIONS ('k' = 'v')", "ALTER STREAMING PIPELINE p REFRESH",
        "RESTART PIPELINE 'id'", "DROP TABLE IF EXISTS t PURGE",
        R"(CREATE TABLE s (
  n int NOT NULL,
  m int GENERATED ALWAYS AS (n + 1)
)
WITH ('k' = 'v')
PARTITIONED BY (n, bucket(4, m)))"})
    EXPECT_EQ(print(ParseStatement(text)), text);
}

TEST(TablesNamedIn, LeavesOutWhatAWithClauseDefinesInScope) {
  const std::pair<const char*, const char*> cases[] = {
      {"SELECT (SELECT 1 FROM a) FROM b JOIN s.c ON x IN (SELECT 1 FROM d)", "a b s.c d"},
      {"WITH a AS (SELECT * FROM a), b AS (SELECT * FROM a) SELECT * FROM b, s.b", "a s.b"},
      {"SELECT * FROM (WITH a AS (SELECT 1) SELECT * FROM a), a", "a"},
      {"SELECT 1 FROM a WHERE (SELECT 1 FROM b) BETWEEN 1 AND 2 UNION ALL SELECT 1 FROM c LATERAL VIEW "
       "explode(x) AS y",
       "a b c"},
  };
  for (const auto& [text, expected] : cases) {
    Strings names;
    for (const Name& name : TablesNamedIn(*ParseQuery(text))) names.push_back(Join(name.parts, "."));
    EXPECT_EQ(Join(names, " "), expected) << text;
  }
}

}  // namespace
}  // namespace lakepipe::sql
