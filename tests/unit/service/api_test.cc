#include "server/api/api.h"

#include <nlohmann/json.hpp>

#include "in_process.h"
#include "kafka/producer.h"
#include "support/support.h"

namespace lakepipe::server {
namespace {

class ApiTest : public testing::Test {
 protected:
  ApiTest() { mock_.CreateTopic("t", 70); }

  Json Call(const std::string& method, const std::string& path, const Json& body = nullptr,
            int status = 200) {
    HttpRequest request;
    request.method = method;
    request.path = "/api/v1" + path;
    request.body = body.is_null() ? "" : body.dump();
    request.user = "admin";
    const Reply reply = HandleApi(server_.service(), request);
    EXPECT_EQ(reply.status, status) << reply.body;
    return Json::parse(reply.body);
  }

  Json Source(const std::string& name, const Json& columns) {
    const Json options = {{"bootstrap_servers", mock_.address()},
                          {"topic", "t"},
                          {"format", "json"},
                          {"source.offset", "earliest"}};
    return {{"name", name}, {"connector", "kafka"}, {"options", options}, {"columns", columns}};
  }

  std::string CreatePipeline() {
    Call("POST", "/connection_tables", Source("src", {{{"name", "n"}, {"type", "int"}}}));
    Call("POST", "/connection_tables", {{"name", "sink"}, {"connector", "iceberg"}});
    return Call("POST", "/pipelines",
                {{"name", "p"}, {"query", "INSERT INTO sink SELECT * FROM src"}, {"start_paused", true}})
        .at("id");
  }

  kafka::MockCluster mock_;
  InProcess server_;
};

TEST_F(ApiTest, TextInAFieldStaysText) {
  const std::string name = "a`); drop table x; --";
  const Json columns = {{{"name", "it's"}, {"type", "int"}},
                        {{"name", "m"}, {"type", "int"}, {"generated", "`it's` + 1 -- note"}}};
  const Json created = Call("POST", "/connection_tables", Source(name, columns));
  EXPECT_EQ(created.at("name"), name);
  EXPECT_EQ(created.at("columns").at(1).at("generated"), "`it's` + 1");
  for (const Json& column : {Json{{"name", "n"}, {"type", "int, m int"}},
                             Json{{"name", "n"}, {"type", "int"}, {"generated", "1), m int"}},
                             Json{{"name", ""}, {"type", "int"}}})
    Call("POST", "/connection_tables", Source("other", Json::array({column})), 400);
}

TEST_F(ApiTest, AnErrorHasAPositionOnlyInTheCallersQuery) {
  CreatePipeline();
  const Json in_query =
      Call("POST", "/pipelines", {{"name", "q"}, {"query", "INSERT INTO sink\nSELECT m FROM src"}}, 404)
          .at("error");
  EXPECT_EQ(std::pair(in_query.value("line", 0), in_query.value("column", 0)), std::pair(2, 8)) << in_query;
  const Json in_field =
      Call("POST", "/pipelines",
           {{"name", "q"}, {"query", "INSERT INTO sink SELECT n FROM src"}, {"virtual_cluster", "none"}}, 404)
          .at("error");
  EXPECT_FALSE(in_field.contains("line")) << in_field;
}

TEST_F(ApiTest, TheHistoryShowsAChangeAsSql) {
  const std::string id = CreatePipeline();
  Call("PATCH", "/pipelines/" + id, {{"parallelism", 2}});
  EXPECT_EQ(server_.Rows("SELECT job_text FROM information_schema.job_history WHERE job_text LIKE 'ALTER%'")
                .at(0)
                .at(0),
            fmt::format("ALTER STREAMING PIPELINE '{}' SET ('parallelism' = '2')", id));
}

TEST_F(ApiTest, ACheckpointOfManyPartitionsHasItsOffsets) {
  const std::string id = CreatePipeline();
  kafka::Producer producer(mock_.address());
  for (int partition = 0; partition < 70; ++partition) producer.Send("t", partition, R"({"n": 1})");
  producer.Flush();
  server_.Rows("ALTER PIPELINE p REFRESH");
  const Json offsets =
      Call("GET", fmt::format("/pipelines/{}/checkpoints", id)).at("data").at(0).at("offsets");
  EXPECT_EQ(offsets.size(), 70U);
  EXPECT_EQ(offsets.at("69"), Json::array({0, 1}));
}

}  // namespace
}  // namespace lakepipe::server
