#include <nlohmann/json.hpp>

#include "base/json.h"
#include "flow/state.h"
#include "in_process.h"
#include "kafka/producer.h"
#include "store/flow.h"
#include "support/support.h"

namespace lakepipe {
namespace {

// Runs a file of tests/sql against librdkafka's broker. docs/development.md gives the format.
class SqlFile : public testing::TestWithParam<std::string> {
 protected:
  struct Expected {
    std::multiset<Json> rows;
    Strings in_result;
    Strings in_error;

    // False for a line that is none of these.
    bool Add(const std::string& line) {
      const size_t before = rows.size() + in_result.size() + in_error.size();
      if (line.starts_with("-- => ")) rows.insert(Json::parse(line.substr(6)));
      if (line.starts_with("-- ~ ")) in_result.push_back(line.substr(5));
      if (line.starts_with("-- ! ")) in_error.push_back(line.substr(5));
      return rows.size() + in_result.size() + in_error.size() > before;
    }
  };

  void Direct(const std::string& directive) {
    const Strings words = SplitList(directive, ' ');
    if (words[0] == "topic") {
      mock_.CreateTopic(topic_ = words.at(1), words.size() > 2 ? std::stoi(words[2]) : 1);
    } else if (words[0] == "send") {
      producer_.Send(topic_, 0, directive.substr(std::strlen("send ")));
      producer_.Flush();
    } else if (words[0] == "keyed") {
      const std::string_view rest = std::string_view(directive).substr(std::strlen("keyed "));
      const size_t space = rest.find(' ');
      producer_.Send(topic_, 0, rest.substr(0, space),
                     space == rest.npos ? kafka::Bytes() : rest.substr(space + 1));
      producer_.Flush();
    } else {
      ASSERT_EQ(directive, "restart");
      server_.Restart();
    }
  }

  // Until every flow that runs has committed all there is or has failed, and every other has stopped.
  void Drain() {
    for (const store::Flow& flow : server_.service().environment().definitions.List<store::Flow>()) {
      if (flow.should_run())
        CodeOf([&] { server_.Rows(fmt::format("ALTER {} '{}' REFRESH", flow.kind(), flow.id), "drain"); });
      EXPECT_TRUE(Eventually([&] {
        const flow::State state = server_.service().supervisor().StatusOf(flow).state;
        return flow.should_run() || !flow::IsActive(state);
      }));
    }
  }

  void Check(const std::string& sql, const Expected& expected) {
    SCOPED_TRACE(sql);
    if (!expected.rows.empty() || !expected.in_result.empty()) {
      const std::string verb = Lower(SplitList(ReplaceAll(sql, "\n", " "), ' ')[0]);
      if (std::ranges::contains(Strings{"select", "with", "show", "desc", "describe", "verify"}, verb))
        Drain();
    }
    Json rows;
    try {
      rows = server_.Rows(sql);
    } catch (const Error& error) {
      const std::string text = error.message() + " " + error.hint();
      EXPECT_FALSE(expected.in_error.empty() || error.code() == kInternal) << text;
      for (const std::string& part : expected.in_error) EXPECT_TRUE(text.contains(part)) << text;
      return;
    }
    EXPECT_TRUE(expected.in_error.empty()) << "it was not refused";
    if (!expected.rows.empty()) {
      EXPECT_EQ(Json(std::multiset<Json>(rows.begin(), rows.end())).dump(), Json(expected.rows).dump());
    }
    Strings values;
    for (const Json& row : rows) {
      for (const Json& value : row)
        values.push_back(value.is_string() ? value.get<std::string>() : value.dump());
    }
    for (const std::string& part : expected.in_result)
      EXPECT_TRUE(Join(values, " ").contains(part)) << part << " is not in " << rows;
  }

  kafka::MockCluster mock_;
  kafka::Producer producer_{mock_.address(), 0};
  std::string topic_;
  InProcess server_;
};

TEST_P(SqlFile, GivesItsAnswers) {
  Strings lines = LinesOf(GetParam());
  for (std::string& line : lines) line = ReplaceAll(line, "${KAFKA}", mock_.address());
  Strings statement;
  for (size_t i = 0; i < lines.size() && !HasFailure(); ++i) {
    if (lines[i].starts_with("-- @")) {
      Direct(lines[i].substr(4));
    } else if (!statement.empty() || !(Trim(lines[i]).empty() || lines[i].starts_with("--"))) {
      statement.push_back(lines[i]);
      if (!Trim(lines[i]).ends_with(';')) continue;
      Expected expected;
      while (i + 1 < lines.size() && expected.Add(lines[i + 1])) ++i;
      Check(Join(std::exchange(statement, {}), "\n"), expected);
    }
  }
  EXPECT_TRUE(statement.empty()) << "no semicolon after " << Join(statement);
}

INSTANTIATE_TEST_SUITE_P(All, SqlFile, testing::ValuesIn(FilesIn("tests/sql", ".sql")), NameOfFile);

}  // namespace
}  // namespace lakepipe
