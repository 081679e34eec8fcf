#pragma once

#include <list>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "faults.h"
#include "iceberg/catalog/catalog.h"
#include "iceberg/io/lease.h"

namespace lakepipe::simulation {

// One server's unreliable connection to the real catalog code, which all of them share.
class CatalogLink final : public iceberg::Catalog {
 public:
  using Table = iceberg::Table;

  // `stragglers` gets the threads that carry commits which their senders have given up on.
  CatalogLink(Catalog& shared, Faults& faults, std::list<std::jthread>& stragglers)
      : shared_(shared), faults_(faults), stragglers_(stragglers) {}

  std::optional<Table> Commit(const Table& base, const iceberg::TableUpdate& update) override {
    faults_.Call(kCatalogUnavailable);
    if (faults_.Strikes(Faults::kLateCommit)) {
      // Only a shared catalog lands commits late, and there no file is an orphan before it is days old.
      std::vector<iceberg::Lease> in_doubt;
      for (const std::string& name : iceberg::LeasedFileNames()) in_doubt.push_back(iceberg::LeaseFile(name));
      stragglers_.emplace_back([&shared = shared_, base, update, in_doubt = std::move(in_doubt)]() mutable {
        CurrentProcess() = nullptr;
        Pause(Millis(Random(1000)));
        if (shared.Commit(base, update)) ++tally["late commits that landed"];
        in_doubt.clear();
      });
      throw Error(kCatalogUnavailable, "no reply in time");
    }
    auto committed = shared_.Commit(base, update);
    ++tally[committed ? "commits" : "conflicts"];
    if (!faults_.Survives() || faults_.Strikes(Faults::kLostReply))
      throw Error(kCatalogUnavailable, "the reply was lost");
    return Own(std::move(committed));
  }
  std::optional<Table> FindTable(const iceberg::TableName& name) override {
    faults_.Call(kCatalogUnavailable);
    return Own(shared_.FindTable(name));
  }
  Table CreateTable(const iceberg::TableName& name, iceberg::TableDefinition definition) override {
    return *Own(shared_.CreateTable(name, std::move(definition)));
  }
  void DropTable(const Table& table, bool purge) override { shared_.DropTable(table, purge); }
  void RenameTable(const Table& table, const iceberg::TableName& name) override {
    shared_.RenameTable(table, name);
  }
  Strings ListTables(const std::string& name) override { return shared_.ListTables(name); }
  Strings ListNamespaces() override { return shared_.ListNamespaces(); }
  bool CreateNamespace(const std::string& name) override { return shared_.CreateNamespace(name); }
  void DropNamespace(const std::string& name) override { shared_.DropNamespace(name); }

 private:
  std::optional<Table> Own(std::optional<Table> table) {
    if (table) table->catalog = this;
    return table;
  }

  Catalog& shared_;
  Faults& faults_;
  std::list<std::jthread>& stragglers_;
};

}  // namespace lakepipe::simulation
