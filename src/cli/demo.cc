#include <cmath>
#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/ids.h"
#include "base/limits.h"
#include "base/log.h"
#include "cli/cli.h"
#include "cli/client.h"
#include "cli/customers.h"
#include "cli/orders.h"
#include "cli/render.h"
#include "cli/signals.h"
#include "kafka/producer.h"
#include "server/api/flows.h"
#include "server/http_server.h"

namespace lakepipe::cli {
namespace {

constexpr int kPartitions = 4;
constexpr int kTicksPerSecond = 10;
constexpr int kOrdersPerTimedTick = 1000;
// The first seconds are all reported, and then every tenth.
constexpr int kOpeningSeconds = 5;

constexpr const char* kTable = R"(CREATE TABLE paid_orders (
  order_id BIGINT, country STRING, amount DECIMAL(10,2), created_at TIMESTAMP
) PARTITIONED BY (days(created_at)))";

constexpr const char* kPipe = R"(CREATE PIPE load_orders
  BATCH_INTERVAL_IN_SECONDS = '1' RESET_KAFKA_GROUP_OFFSETS = 'earliest'
AS COPY INTO paid_orders FROM (
  SELECT o['order_id'], o['country'], o['amount'], o['created_at']
  FROM (SELECT parse_json(value::string) AS o
        FROM read_kafka('{}', 'orders', '', 'demo', '', '', '', '', 'raw', 'raw', 1000, map()))
  WHERE o['status'] = 'paid'
))";

constexpr std::array kPipeline = {
    "CREATE STORAGE CONNECTION demo TYPE kafka BOOTSTRAP_SERVERS = ['{}']",
    R"(CREATE TABLE order_events (order_id BIGINT, sku STRING, quantity INT, express BOOLEAN, created_at TIMESTAMP)
WITH (connector = 'kafka', connection = 'demo', topic = 'orders', format = 'json', source.offset = 'earliest'))",
    "CREATE TABLE express_orders (order_id BIGINT, sku STRING, quantity INT, created_at TIMESTAMP)",
    R"(CREATE STREAMING PIPELINE ship_express WITH (checkpoint_interval = '5 seconds')
AS INSERT INTO express_orders
SELECT order_id, sku, quantity, created_at FROM order_events WHERE express)"};

constexpr const char* kMirror = R"(CREATE MIRROR crm INTO SCHEMA crm WITH (
  connection = 'demo', topic_pattern = 'crm[.]public[.].*', checkpoint_interval = '1 second'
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

// Produces orders. Now and then a paid one has a decimal comma, which makes it a dead letter.
class Shop {
 public:
  explicit Shop(const std::string& brokers) : producer_(brokers) {}

  void Sell(int count) {
    constexpr int64_t kPaidPerBad = 2000;
    for (int i = 0; i < count; ++i, ++produced) {
      std::string order = orders_.Next(produced, NowMillis()).json;
      if (order.contains(R"("status":"paid")") && paid++ % kPaidPerBad == 0) {
        const size_t amount = order.find(':', order.find(R"("amount")")) + 1;
        order.insert(order.find(',', amount), "\"").insert(amount, "\"");
        order[order.find('.', amount)] = ',';
      }
      producer_.Send("orders", static_cast<int>(produced % kPartitions), order);
    }
  }
  void Close() { producer_.Flush(); }

  int64_t produced = 0;
  int64_t paid = 0;

 private:
  kafka::Producer producer_;
  OrderGenerator orders_{1};
};

// Slow, because the broker keeps only 5 MiB a partition and a visitor may pause a flow. In waves, for the
// charts.
int OrdersAtLeisure(int64_t tick) {
  const double second = static_cast<double>(tick) / kTicksPerSecond;
  return static_cast<int>(25 + 10 * std::sin(second / 11) + 5 * std::sin(second / 3));
}

Json Run(Client& client, const std::string& sql) {
  Json answer = client.Execute(sql);
  if (answer.contains("error"))
    throw Error(kInternal, "the demo's statement failed: {}", answer["error"].value("message", ""));
  return answer;
}

void Show(Client& client, const std::string& sql) {
  std::cout << '\n' << sql << ";\n" << RenderResult(Run(client, sql), "table") << std::flush;
}

std::unique_ptr<server::HttpServer> Listen(const std::string& wanted) {
  auto address = server::Address::Parse(wanted.empty() ? kDefaultHttpAddress : wanted);
  if (!address.is_loopback())
    throw Error(kInvalid, "the demo has no tokens, so it listens only on loopback")
        .Hint("Use lakepipe serve");
  try {
    return std::make_unique<server::HttpServer>(address);
  } catch (const Error&) {
    if (!wanted.empty()) throw;
    address.port = 0;
    return std::make_unique<server::HttpServer>(address);
  }
}

bool IsMirrored(Client& client, const Customers& customers) {
  Run(client, "ALTER PIPELINE crm_customers REFRESH");
  const Json mirrored = Run(client, "SELECT count(*), sum(points) FROM crm.customers")["rows"][0];
  const bool exact = mirrored[0] == customers.count() && mirrored[1] == customers.points();
  std::cout << fmt::format(
      "After {} changes the database has {} customers with {} points, and its mirror {} with {}: {}\n",
      customers.changes(), customers.count(), customers.points(), mirrored[0].dump(), mirrored[1].dump(),
      exact ? "the same." : "THAT IS WRONG.");
  return exact;
}

bool Conclude(Client& client, const Shop& shop) {
  Run(client, "ALTER PIPE load_orders REFRESH");
  Show(client, kReport);
  const Json counts = Run(client, "SELECT count(*), count(DISTINCT order_id) FROM paid_orders")["rows"][0];
  const int64_t letters =
      Run(client, "SELECT count(*) FROM (SHOW DEAD LETTERS FOR PIPE load_orders)")["rows"][0][0];
  const bool exact = counts[0] == shop.paid - letters && counts[1] == counts[0];
  std::cout << fmt::format(
      "\n{} of the {} orders were paid. The table has {} rows with {} different ids, and {} are dead "
      "letters: {}\n",
      shop.paid, shop.produced, counts[0].dump(), counts[1].dump(), letters,
      exact ? "each exactly once." : "THAT IS WRONG.");
  return exact;
}

}  // namespace

int RunDemo(std::optional<int> seconds, const std::string& address) {
  const StopSignal stop;
  QuietLog();
  const ScratchDirectory directory;
  kafka::MockCluster broker;
  broker.CreateTopic("orders", kPartitions);
  broker.CreateTopic(Customers::kTopic, 1);
  Customers customers(broker.address());
  statements::Service service({directory.path, 1024 * limits::kMiB});
  const auto http = Listen(address);
  http->Start(service);
  const std::string url = "http://" + http->address().ToString();
  Client client(url);
  std::cout
      << "A broker, a server, made-up orders and the changes of a made-up database, all in this process.\n";
  Show(client, kTable);
  Show(client, fmt::format(kPipe, broker.address()));
  for (const char* sql : kPipeline) Run(client, fmt::format(fmt::runtime(sql), broker.address()));
  Show(client, kMirror);
  const std::string invitation = fmt::format(
      "\nThe Workbench is at {0}\nA shell: lakepipe sql --url {0}\nCtrl-C ends the demo.\n\n", url);
  std::cout << invitation << std::flush;

  Shop shop(broker.address());
  const int64_t ticks = seconds ? *seconds * kTicksPerSecond : INT64_MAX;
  for (int64_t tick = 1; tick <= ticks && !stop.WaitFor(Millis(1000 / kTicksPerSecond)); ++tick) {
    shop.Sell(seconds ? kOrdersPerTimedTick : OrdersAtLeisure(tick));
    customers.Change(seconds ? kOrdersPerTimedTick / 10 : 2);
    if (tick % kTicksPerSecond != 0) continue;
    const int64_t second = tick / kTicksPerSecond;
    // Looking also gives the charts their lag.
    const Json flows = server::DescribeFlows(service.monitor(), service.monitor().Ids(), Millis(0));
    if (!seconds && second > kOpeningSeconds && second % 10 != 0) continue;
    std::cout << fmt::format("{:4} s {:9} orders produced", second, shop.produced);
    for (const Json& flow : flows) {
      if (flow["name"] != "load_orders") continue;
      std::cout << fmt::format(" {:>9} paid ones in the table {:>5} dead letters",
                               flow["rows_written"].dump(), flow["dead_letters"].dump());
    }
    std::cout << '\n' << std::flush;
    if (seconds || second != kOpeningSeconds) continue;
    Show(client, kReport);
    std::cout << invitation << std::flush;
  }
  stop.Release();
  shop.Close();
  customers.Close();
  // A visitor may have changed anything, so only a timed run is held to account.
  return !seconds || (Conclude(client, shop) && IsMirrored(client, customers)) ? 0 : 1;
}

}  // namespace lakepipe::cli
