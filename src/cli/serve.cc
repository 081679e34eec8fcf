#include <sys/resource.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/numbers.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "formats/json_reader.h"
#include "server/connect_server.h"
#include "server/http_server.h"

namespace lakepipe::cli {
namespace {

constexpr int64_t kLeastMemory = 128 * limits::kMiB;

// Each pipe holds several sockets and files, and the usual soft limit is only 1024.
void RaiseOpenFileLimit() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

int Serve(const ServeOptions& options) {
  const int64_t memory_limit = ParseByteSize(options.memory_limit).value_or(0);
  if (memory_limit < kLeastMemory) {
    throw Error(kInvalid, "--memory-limit must be a size of at least 128MB, not '{}'",
                Excerpt(options.memory_limit))
        .Hint("For example 512MB or 2GB");
  }
  const auto address = server::Address::Parse(options.http);
  std::optional<server::Address> spark_address;
  if (options.spark_connect != "off")
    spark_address =
        server::Address::Parse(options.spark_connect.empty() ? kDefaultSparkAddress : options.spark_connect);
  for (const server::Address& one : {address, spark_address.value_or(address)}) {
    if (one.is_loopback() || options.allow_unauthenticated) continue;
    throw Error(kInvalid, "{} is not a loopback address, and anyone who can reach it could run any statement",
                one.ToString())
        .Hint("Pass --allow-unauthenticated if the network protects it");
  }

  RaiseOpenFileLimit();
  const StopSignal stop;
  commands::ServiceSettings settings{options.data_directory, memory_limit, options.warehouse};
  if (!options.s3_endpoint.empty()) settings.s3["s3.endpoint"] = options.s3_endpoint;
  if (!options.s3_region.empty()) settings.s3["s3.region"] = options.s3_region;
  commands::Service service(settings);
  server::HttpServer http(address);
  std::optional<server::ConnectServer> spark;
  try {
    if (spark_address) spark.emplace(*spark_address, service);
  } catch (const Error& error) {
    // Nobody asked for that address, so a second server on the machine does without.
    if (!options.spark_connect.empty()) throw;
    LogWarning("Spark Connect is off: " + error.Describe());
  }
  http.Start(service);
  LogInfo(fmt::format("lakepipe {} is listening on http://{} {}(data in {}, JSON kernel {})",
                      LAKEPIPE_VERSION, http.address().ToString(),
                      spark ? fmt::format("and sc://{} ", spark->address().ToString()) : "",
                      options.data_directory, formats::JsonKernelName()));
  while (!stop.WaitFor(std::chrono::hours(1))) {
  }
  stop.Release();
  LogInfo("committing the batches in hand, then stopping");
  service.Shutdown();
  return 0;
}

}  // namespace lakepipe::cli
