#pragma once

#include "flow/position/position_commit.h"
#include "statements/core/invocation.h"

namespace lakepipe::statements {

// The table streams that a statement reads. They move in the commit that has its rows.
class StreamReads {
 public:
  StreamReads(Invocation& call, iceberg::Table target) : call_(call), target_(std::move(target)) {}

  // As any query does, except that it takes a table stream's records.
  ResolvedTable Resolve(const sql::TableRef& reference, const sql::Query* query, const query::Target* target);
  bool has_records() const;

  // Throws kFenced if another statement has taken them.
  void Move(flow::PositionChange& change) const;
  // After the commit, for lag monitors.
  void Publish(const std::map<std::string, flow::Position>& positions) const;

 private:
  struct Stream {
    std::string key;
    flow::Epoch epoch{};
    std::vector<flow::Segment> segments;
    std::shared_ptr<kafka::Broker> broker;
    bool has_group = false;
    ResolvedTable table;
  };

  Stream Consume(const sql::Name& name) const;

  Invocation& call_;
  iceberg::Table target_;
  std::map<ObjectName, Stream> streams_;
};

}  // namespace lakepipe::statements
