#include "base/limits.h"
#include "kafka/range_reader.h"
#include "query/sources/record_source.h"
#include "query/sources/sources.h"

namespace lakepipe::query {
namespace {

constexpr Millis kPollWait{100};

class TopicCursor {
 public:
  TopicCursor(kafka::Broker& broker, std::span<const TopicRanges> topics, const RecordFilter& filter,
              std::vector<int> columns)
      : broker_(broker), topics_(topics), filter_(filter), columns_(std::move(columns)) {}

  std::optional<Chunk> Next() {
    buffer_.Clear();
    for (Deadline stall(limits::kKafkaStall); buffer_.records().empty();) {
      if (reader_ && reader_->finished()) {
        reader_.reset();
        topics_ = topics_.subspan(1);
      }
      if (topics_.empty()) return std::nullopt;
      if (!reader_) reader_.emplace(broker_.NewConsumer({}), topics_[0].topic, topics_[0].ranges);
      buffer_.Clear();
      if (reader_->Read(buffer_, kChunkRows, kPollWait)) {
        if (filter_ && !buffer_.records().empty()) filter_(topics_[0].topic, buffer_.records());
        stall = Deadline(limits::kKafkaStall);
      }
      if (stall.passed()) {
        throw Error(kKafkaUnavailable, "topic '{}' sent nothing for {} seconds", topics_[0].topic,
                    limits::kKafkaStall.count())
            .Hint("Check that every broker is up and can be reached at the address it advertises");
      }
    }
    Chunk chunk{std::ssize(buffer_.records())};
    for (const int column : columns_)
      chunk.columns.push_back(KafkaColumn(column, topics_[0].topic, buffer_.records()));
    return chunk;
  }

 private:
  kafka::Broker& broker_;
  std::span<const TopicRanges> topics_;
  const RecordFilter& filter_;
  std::vector<int> columns_;
  std::optional<kafka::RangeReader> reader_;
  kafka::RecordBuffer buffer_;
};

class BoundedTopics final : public Source {
 public:
  BoundedTopics(std::shared_ptr<kafka::Broker> broker, std::vector<TopicRanges> topics, RecordFilter filter)
      : broker_(std::move(broker)), topics_(std::move(topics)), filter_(std::move(filter)) {}

  std::vector<Type> types() const override {
    std::vector<Type> types;
    for (const Column& column : RecordSource::KafkaColumns()) types.push_back(column.type);
    return types;
  }

  int64_t EstimateRows() const override {
    int64_t offsets = 1;
    for (const TopicRanges& topic : topics_) {
      for (const kafka::Range& range : topic.ranges) offsets += std::max<int64_t>(range.end - range.begin, 0);
    }
    return offsets;
  }

  Cursor Open(const std::vector<int>& columns) override {
    return [cursor = std::make_shared<TopicCursor>(*broker_, topics_, filter_, columns)] {
      return cursor->Next();
    };
  }

 private:
  std::shared_ptr<kafka::Broker> broker_;
  std::vector<TopicRanges> topics_;
  RecordFilter filter_;
};

}  // namespace

std::shared_ptr<Source> TopicSource(std::shared_ptr<kafka::Broker> broker, std::vector<TopicRanges> topics,
                                    RecordFilter filter) {
  return std::make_shared<BoundedTopics>(std::move(broker), std::move(topics), std::move(filter));
}

}  // namespace lakepipe::query
