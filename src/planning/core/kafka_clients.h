#pragma once

#include <mutex>

#include "formats/registry/registry.h"
#include "kafka/broker.h"

namespace lakepipe::planning {

// Each flow's way to Kafka and to its schema registry, kept between its runs and the statements about it.
// Thread-safe.
class KafkaClients {
 public:
  std::shared_ptr<kafka::Broker> BrokerOf(const std::string& flow_id, const kafka::ClientSettings& settings) {
    const std::scoped_lock lock(mutex_);
    auto& [used, broker] = brokers_[flow_id];
    if (!broker || used != settings) broker = kafka::ConnectShared(settings);
    used = settings;
    return broker;
  }

  // Shared, so that each schema is fetched once.
  std::shared_ptr<formats::SchemaRegistry> Registry(const formats::RegistryAccess& access) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(registries_, [](const auto& entry) { return entry.second.expired(); });
    auto registry = registries_[access].lock();
    if (!registry) registries_[access] = registry = std::make_shared<formats::SchemaRegistry>(access);
    return registry;
  }

  void Forget(const std::string& flow_id) {
    const std::scoped_lock lock(mutex_);
    brokers_.erase(flow_id);
  }

 private:
  std::mutex mutex_;
  std::map<formats::RegistryAccess, std::weak_ptr<formats::SchemaRegistry>> registries_;
  std::map<std::string, std::pair<kafka::ClientSettings, std::shared_ptr<kafka::Broker>>> brokers_;
};

}  // namespace lakepipe::planning
