#include "query/sources/record_source.h"
#include "query/sources/sources.h"
#include "support/support.h"

namespace lakepipe::query {
namespace {

Plan CompileOverRecords(const std::string& text) {
  const auto resolve = [](const sql::TableRef&) { return AsTable(RecordSource::KafkaColumns(), nullptr); };
  return CompileTracingRecords(*sql::ParseQuery(text), resolve, {}, nullptr);
}

TEST(Compiler, KnowsWhichQueriesNeedTheWholeBatch) {
  const std::pair<const char*, bool> cases[] = {
      {"SELECT offset + 1 FROM records WHERE key IS NULL", false},
      {"SELECT explode(split(value::string, ',')) FROM records", false},
      {"SELECT count(*) FROM records", true},
      {"SELECT DISTINCT key FROM records", true},
      {"SELECT rank() OVER (ORDER BY offset) FROM records", true},
      {"SELECT n FROM (SELECT offset n FROM records LIMIT 1)", true},
  };
  for (const auto& [text, expected] : cases)
    EXPECT_EQ(CompileOverRecords(text).needs_whole_batch, expected) << text;
}

TEST(Compiler, AUsersNamesDoNotReachDuckDb) {
  const Plan plan = CompileOverRecords(
      "SELECT `x\"; DROP` FROM (SELECT offset AS `x\"; DROP` FROM records) AS `secret alias`");
  EXPECT_EQ(plan.columns.at(0).name, "x\"; drop");
  EXPECT_FALSE(Lower(plan.sql).contains("drop") || plan.sql.contains("secret"));
}

TEST(Compiler, AnErrorPointsAtItsPlace) {
  const std::string text = "SELECT offset, offest FROM records";
  try {
    CompileOverRecords(text);
    ADD_FAILURE() << "it compiled";
  } catch (const Error& error) {
    EXPECT_EQ(error.span().value_or(Span()).begin, text.find("offest"));
    EXPECT_TRUE(error.hint().contains("offset")) << error.hint();
  }
}

}  // namespace
}  // namespace lakepipe::query
