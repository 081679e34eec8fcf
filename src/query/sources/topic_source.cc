

#include "base/cancellation.h"
#include "base/limits.h"
#include "kafka/range_reader.h"
#include "query/sources/record_source.h"
#include "query/sources/sources.h"

namespace lakepipe::query {
namespace {

constexpr Millis kPollWait{100};

// Gives the records of some ranges, a few at a time.
class TopicReader {
 public:
  TopicReader(kafka::Broker& broker, std::span<const TopicRanges> topics, RecordFilter filter)
      : broker_(broker), topics_(topics), filter_(std::move(filter)) {}

  const std::string& topic() const { return topics_[0].topic; }

  // None at the end. They are good until the next call.
  std::span<const kafka::Record> Next() {
    buffer_.Clear();
    for (Deadline stall(limits::kKafkaStall); buffer_.records().empty();) {
      if (reader_ && reader_->finished()) {
        reader_.reset();
        topics_ = topics_.subspan(1);
      }
      if (topics_.empty()) break;
      Cancellation::Check();
      if (!reader_) reader_.emplace(broker_.NewConsumer({}), topic(), topics_[0].ranges);
      buffer_.Clear();
      if (reader_->Read(buffer_, kChunkRows, kPollWait)) {
        if (filter_ && !buffer_.records().empty()) filter_(topic(), buffer_.records());
        stall = Deadline(limits::kKafkaStall);
      }
      if (reader_->is_throttled()) stall = Deadline(limits::kKafkaStall);
      if (stall.passed()) {
        throw Error(kKafkaUnavailable, "topic '{}' sent nothing for {} seconds", topic(),
                    limits::kKafkaStall.count())
            .Hint("Check that every broker is up and can be reached at the address it advertises");
      }
    }
    return buffer_.records();
  }

 private:
  kafka::Broker& broker_;
  std::span<const TopicRanges> topics_;
  RecordFilter filter_;
  std::optional<kafka::RangeReader> reader_;
  kafka::RecordBuffer buffer_;
};

class BoundedTopics : public Source {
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
    return [columns, reader = NewReader()]() -> std::optional<Chunk> {
      const auto records = reader->Next();
      if (records.empty()) return std::nullopt;
      Chunk chunk{std::ssize(records)};
      for (const int column : columns) chunk.columns.push_back(KafkaColumn(column, reader->topic(), records));
      return chunk;
    };
  }

 protected:
  std::shared_ptr<TopicReader> NewReader() const {
    return std::make_shared<TopicReader>(*broker_, topics_, filter_);
  }

 private:
  std::shared_ptr<kafka::Broker> broker_;
  std::vector<TopicRanges> topics_;
  RecordFilter filter_;
};

class DecodedTopic final : public BoundedTopics {
 public:
  DecodedTopic(std::shared_ptr<kafka::Broker> broker, const TopicRanges& topic,
               std::shared_ptr<const formats::MessageFormat> format, const TimeZone& zone,
               RecordFilter filter, RecordFilter check_strays)
      : BoundedTopics(std::move(broker), {topic}, {}),
        topic_(topic.topic),
        format_(std::move(format)),
        zone_(zone),
        piece_filter_(std::move(filter)),
        check_strays_(std::move(check_strays)) {}

  std::vector<Type> types() const override { return NewRows()->types(); }

  Cursor Open(const std::vector<int>& columns) override {
    return [this, columns, reader = NewReader(), rows = NewRows(),
            pieces = std::make_shared<std::vector<kafka::Record>>(),
            cursor = Cursor()]() mutable -> std::optional<Chunk> {
      while (true) {
        if (auto chunk = cursor ? cursor() : std::nullopt) return chunk;
        const auto records = reader->Next();
        if (records.empty()) return std::nullopt;
        std::vector<int32_t> origins;
        pieces->clear();
        if (!SplitMessages(*format_, records, *pieces, origins))
          pieces->assign(records.begin(), records.end());
        if (piece_filter_ && !pieces->empty()) piece_filter_(topic_, *pieces);
        rows->set_records(*pieces);
        cursor = rows->Open(columns);
        for (const auto& [index, reason] : rows->undecodable()) {
          throw Error(kBadValue, "bad record at topic '{}' partition {} offset {}: {}", topic_,
                      (*pieces)[index].partition, (*pieces)[index].offset, reason);
        }
        std::vector<kafka::Record> strays;
        for (const auto& [index, reason] : rows->strays()) strays.push_back((*pieces)[index]);
        if (check_strays_ && !strays.empty()) check_strays_(topic_, strays);
      }
    };
  }

 private:
  std::shared_ptr<RecordSource> NewRows() const {
    return std::make_shared<RecordSource>(topic_, std::vector<formats::JsonField>(), format_, zone_,
                                          std::vector<int>());
  }

  std::string topic_;
  std::shared_ptr<const formats::MessageFormat> format_;
  TimeZone zone_;
  RecordFilter piece_filter_;
  RecordFilter check_strays_;
};

}  // namespace

std::shared_ptr<Source> TopicSource(std::shared_ptr<kafka::Broker> broker, std::vector<TopicRanges> topics,
                                    RecordFilter filter) {
  return std::make_shared<BoundedTopics>(std::move(broker), std::move(topics), std::move(filter));
}

std::shared_ptr<Source> DecodedTopicSource(std::shared_ptr<kafka::Broker> broker, const TopicRanges& topic,
                                           std::shared_ptr<const formats::MessageFormat> format,
                                           const TimeZone& zone, RecordFilter filter,
                                           RecordFilter check_strays) {
  return std::make_shared<DecodedTopic>(std::move(broker), topic, std::move(format), zone, std::move(filter),
                                        std::move(check_strays));
}

}  // namespace lakepipe::query
