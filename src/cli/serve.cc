#include <sys/resource.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/log_format.h"
#include "base/numbers.h"
#include "base/secrets/sealing.h"
#include "base/secrets/secrets.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "formats/json/parser/json_reader.h"
#include "iceberg/io/object_uri.h"
#include "server/http_server.h"
#include "server/spark/connect_server.h"

namespace lakepipe::cli {
namespace {

constexpr int64_t kLeastMemory = 128 * limits::kMiB;
constexpr std::chrono::seconds kStartTimeout{20};

// Each pipe holds several sockets and files, and the usual soft limit is only 1024.
void RaiseOpenFileLimit() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

server::Access AccessOf(const ServeOptions& options) {
  server::Access access;
  if (!options.token_file.empty()) access.LoadTokens(options.token_file);
  if (!options.tls_certificate.empty() || !options.tls_key.empty())
    access.tls = server::Tls::Load(options.tls_certificate, options.tls_key);
  return access;
}

std::chrono::microseconds StatementTimeout(const std::string& text) {
  const std::chrono::microseconds timeout(ParseDuration(text).value_or(0));
  if (timeout >= std::chrono::seconds(1) && timeout <= std::chrono::days(365)) return timeout;
  throw Error(kInvalid, "--statement-timeout must be a time from 1 second to 365 days, not '{}'",
              Excerpt(text))
      .Hint("For example 30s or '10 minutes'");
}

void ReadClusterOptions(const ServeOptions& options, statements::ServiceSettings& settings) {
  settings.state = Trim(options.state);
  // A list in a configuration file arrives with spaces between its items.
  settings.virtual_clusters = SplitList(ReplaceAll(Lower(options.virtual_clusters), " ", ","));
  if (settings.state.empty()) {
    if (!settings.virtual_clusters.empty())
      throw Error(kInvalid, "--vclusters is for the nodes of a cluster")
          .Hint("Pass --state too, or leave it out");
    return;
  }
  DescribePostgres(settings.state);
  if (options.warehouse.empty())
    throw Error(kInvalid, "the nodes of a cluster need a warehouse that they all can reach")
        .Hint("Pass --warehouse s3://bucket/prefix");
  if (!iceberg::IsRemote(Trim(options.warehouse)))
    LogWarning("the warehouse is a folder, so every node must have that same folder");
}

// A cluster's database may be starting too. Null if a signal came first.
std::unique_ptr<statements::Service> StartService(const statements::ServiceSettings& settings,
                                                  const StopSignal& stop) {
  for (const Deadline deadline(kStartTimeout);;) {
    try {
      return std::make_unique<statements::Service>(settings);
    } catch (const Error& error) {
      if (settings.state.empty() || error.code() != kStorage || deadline.passed()) throw;
      LogWarning("waiting to start: " + error.message());
    }
    if (stop.WaitFor(std::chrono::seconds(1))) return nullptr;
  }
}

void RunServer(const ServeOptions& options) {
  const int64_t memory_limit = ParseByteSize(options.memory_limit).value_or(0);
  if (memory_limit < kLeastMemory) {
    throw Error(kInvalid, "--memory-limit must be a size of at least 128MB, not '{}'",
                Excerpt(options.memory_limit))
        .Hint("For example 512MB or 2GB");
  }
  const server::Access access = AccessOf(options);
  SetSecretsFolder(options.secrets_folder);
  SetStateKeys(options.state_key);
  const auto address = server::Address::Parse(options.http);
  std::optional<server::Address> spark_address;
  if (options.spark_connect != "off")
    spark_address =
        server::Address::Parse(options.spark_connect.empty() ? kDefaultSparkAddress : options.spark_connect);
  for (const server::Address& one : {address, spark_address.value_or(address)}) {
    if (one.is_loopback()) continue;
    if (access.has_tokens() && !access.tls)
      LogWarning("tokens reach " + one.ToString() + " unencrypted. Pass --tls-cert and --tls-key");
    if (access.has_tokens() || options.allow_unauthenticated) continue;
    throw Error(kInvalid, "{} is not a loopback address, and anyone who can reach it could run any statement",
                one.ToString())
        .Hint("Pass --token-file, or --allow-unauthenticated if the network protects it");
  }

  RaiseOpenFileLimit();
  const StopSignal stop;
  statements::ServiceSettings settings{options.data_directory, memory_limit, options.warehouse};
  settings.readers = access.readers();
  settings.cache_directory = options.cache_directory;
  settings.statement_timeout = StatementTimeout(options.statement_timeout);
  settings.s3 = S3Settings(options);
  ReadClusterOptions(options, settings);
  const auto started = StartService(settings, stop);
  if (!started) return;
  statements::Service& service = *started;
  server::HttpServer http(address, access);
  std::optional<server::ConnectServer> spark;
  try {
    if (spark_address) spark.emplace(*spark_address, access, service);
  } catch (const Error& error) {
    // Nobody asked for that address, so a second server on the machine does without.
    if (!options.spark_connect.empty()) throw;
    LogWarning("Spark Connect is off: " + error.Describe());
  }
  http.Start(service);
  LogInfo(fmt::format("lakepipe {} is listening on {}://{} {}(data in {}, JSON kernel {})", LAKEPIPE_VERSION,
                      access.tls ? "https" : "http", http.address().ToString(),
                      spark ? fmt::format("and sc://{} ", spark->address().ToString()) : "",
                      settings.state.empty() ? options.data_directory : DescribePostgres(settings.state),
                      formats::JsonKernelName()));
  while (!stop.WaitFor(std::chrono::hours(1))) {
  }
  stop.Release();
  LogInfo("committing the batches in hand, then stopping");
  service.Shutdown();
}

}  // namespace

std::map<std::string, std::string> S3Settings(const ServeOptions& options) {
  std::map<std::string, std::string> settings;
  if (!options.s3_endpoint.empty()) settings["s3.endpoint"] = options.s3_endpoint;
  if (!options.s3_region.empty()) settings["s3.region"] = options.s3_region;
  return settings;
}

int Serve(const ServeOptions& options) {
  const bool json = options.log_format == "json";
  if (json) UseJsonLog();
  try {
    RunServer(options);
    return 0;
  } catch (...) {
    if (!json) throw;
    LogError(CurrentError().Describe());
    return 1;
  }
}

}  // namespace lakepipe::cli
