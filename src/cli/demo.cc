#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/ids.h"
#include "base/limits.h"
#include "base/log.h"
#include "cli/cli.h"
#include "cli/client.h"
#include "cli/orders.h"
#include "cli/render.h"
#include "cli/signals.h"
#include "kafka/producer.h"
#include "server/http_server.h"

namespace lakepipe::cli {
namespace {

constexpr int kPartitions = 4;
constexpr int kTicksPerSecond = 10;
constexpr int kOrdersPerTick = 1000;

constexpr const char* kTable = R"(CREATE TABLE paid_orders (
  order_id BIGINT, country STRING, amount DECIMAL(10,2), created_at TIMESTAMP
) PARTITIONED BY (days(created_at)))";

constexpr const char* kPipe = R"(CREATE PIPE load_orders
  BATCH_INTERVAL_IN_SECONDS = '0.5' RESET_KAFKA_GROUP_OFFSETS = 'earliest'
AS COPY INTO paid_orders FROM (
  SELECT o['order_id'], o['country'], o['amount'], o['created_at']
  FROM (SELECT parse_json(value::string) AS o
        FROM read_kafka('{}', 'orders', '', 'demo', '', '', '', '', 'raw', 'raw', 0, map()))
  WHERE o['status'] = 'paid' AND o['amount'] > 0
))";

constexpr const char* kReport = R"(SELECT country, count(*) AS orders, sum(amount) AS revenue
FROM paid_orders GROUP BY country ORDER BY revenue DESC LIMIT 5)";

struct ScratchDirectory {
  std::filesystem::path path = std::filesystem::temp_directory_path() / ("lakepipe-demo-" + NewUuid());

  ~ScratchDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

Json Run(Client& client, const std::string& sql) {
  Json answer = client.Execute(sql);
  if (answer.contains("error"))
    throw Error(kInternal, "the demo's statement failed: {}", answer["error"].value("message", ""));
  return answer;
}

void Show(Client& client, const std::string& sql) {
  std::cout << '\n' << sql << ";\n" << RenderResult(Run(client, sql), "table") << std::flush;
}

std::unique_ptr<server::HttpServer> Listen() {
  auto address = server::Address::Parse(kDefaultHttpAddress);
  try {
    return std::make_unique<server::HttpServer>(address);
  } catch (const Error&) {
    address.port = 0;
    return std::make_unique<server::HttpServer>(address);
  }
}

}  // namespace

int RunDemo(int seconds) {
  const StopSignal stop;
  QuietLog();
  const ScratchDirectory directory;
  const kafka::MockCluster broker("orders", kPartitions);
  commands::Service service({directory.path, 1024 * limits::kMiB});
  const auto http = Listen();
  http->Start(service);
  const std::string url = "http://" + http->address().ToString();
  Client client(url);
  std::cout << "A broker, a server and a stream of made-up orders, all in this process.\n"
            << "Look around meanwhile with: lakepipe sql --url " << url << '\n';
  Show(client, kTable);
  Show(client, fmt::format(kPipe, broker.address()));
  std::cout << '\n';

  kafka::Producer producer(broker.address());
  OrderGenerator orders(1);
  int64_t produced = 0;
  int64_t expected = 0;
  const auto loaded = [&] {
    return Run(client, "SELECT count(*) FROM paid_orders")["rows"][0][0].get<int64_t>();
  };
  for (int tick = 1; tick <= seconds * kTicksPerSecond && !stop.WaitFor(Millis(1000 / kTicksPerSecond));
       ++tick) {
    for (int i = 0; i < kOrdersPerTick; ++i, ++produced) {
      const auto& order = orders.Next(produced, NowMillis());
      producer.Send("orders", static_cast<int>(produced % kPartitions), order.json);
      expected += order.paid_and_positive ? 1 : 0;
    }
    if (tick % kTicksPerSecond != 0) continue;
    std::cout << fmt::format("{:4} s {:9} orders produced {:9} paid ones in the table\n",
                             tick / kTicksPerSecond, produced, loaded())
              << std::flush;
  }
  stop.Release();
  producer.Flush();
  Run(client, "ALTER PIPE load_orders REFRESH");
  Show(client, kReport);
  const Json counts = Run(client, "SELECT count(*), count(DISTINCT order_id) FROM paid_orders")["rows"][0];
  const bool exact = counts[0] == expected && counts[1] == expected;
  std::cout << fmt::format(
      "\n{} of the {} orders were paid. The table has {} rows with {} different ids: {}\n", expected,
      produced, counts[0].dump(), counts[1].dump(), exact ? "each exactly once." : "THAT IS WRONG.");
  return exact ? 0 : 1;
}

}  // namespace lakepipe::cli
