#pragma once

#include "query/compile.h"
#include "query/engine.h"
#include "query/sources/parallel_scan.h"
#include "query/sources/table_cache.h"

namespace lakepipe::query {

// What all scans of tables share.
struct ScanServices {
  Engine& engine;
  TableCache& cache;
  MemoryBudget& read_ahead;
  std::function<SpareThreads()> threads;  // May be empty.
};

// An Iceberg table's columns, and then its metadata columns. It reads the table as it was loaded, until it is
// refreshed, or for ever if it is `pinned`. Not thread-safe.
class TableSource final : public Source {
 public:
  TableSource(ScanServices services, const iceberg::Table& table, bool pinned)
      : services_(std::move(services)), table_(table), listed_(table), pinned_(pinned) {}

  const iceberg::Table& table() const { return table_; }
  bool is_pinned() const { return pinned_; }
  const iceberg::Predicate& predicate();
  const iceberg::Scan& scan();
  // Tells it that only rows which pass this matter too.
  void Narrow(iceberg::Predicate more) {
    predicate_ = iceberg::Predicate{iceberg::Predicate::kAnd, {predicate(), std::move(more)}};
  }
  // For the cursors opened from now on, which number them from 0.
  void ReadOnly(std::vector<iceberg::ScanFile> files) { scan_ = {std::move(files)}; }

  std::vector<Type> types() const override;
  Cursor Open(const std::vector<int>& columns) override;
  int64_t EstimateRows() const override;
  // Throws kSchemaChanged if the table no longer has the columns that the query was compiled with.
  void Refresh() override;
  std::shared_ptr<Source> Where(const Filter& filter) const override;

 private:
  TableCache::Reader Read(const iceberg::Schema& columns);
  TableCache::Reader ReadKept(const iceberg::Schema& columns);

  ScanServices services_;
  iceberg::Table table_;
  iceberg::Table listed_;
  bool pinned_;
  bool is_joined_ = false;  // By a flow, which reads it again and again.
  std::optional<Filter> filter_;
  std::optional<iceberg::Predicate> predicate_;
  std::optional<iceberg::Scan> scan_;
};

ResolvedTable IcebergTable(const ScanServices& services, const iceberg::Table& table, bool pinned);

}  // namespace lakepipe::query
