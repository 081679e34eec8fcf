// Reads a topic as its one argument, a JSON object, asks, and prints all that the reader gives as JSON lines.
// It ends with its ranges, with an error, or when its input is closed. tests/harness/reading.py drives it.

#include <unistd.h>

#include <atomic>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "kafka/range_reader.h"

namespace lakepipe::kafka {
namespace {

constexpr Millis kPollTime{100};
constexpr Millis kAnswerTime{50'000};
// Records must stay whole while later polls add to their buffer.
constexpr int kPollsPerBuffer = 3;

std::atomic<bool> is_woken = false;
std::atomic<bool> is_stopped = false;

void Wake() {
  is_woken = true;
  is_woken.notify_one();
}

void StopWithInput() {
  for (char ignored = 0; read(STDIN_FILENO, &ignored, 1) > 0;) {
  }
  is_stopped = true;
  Wake();
}

void Print(const char* kind, const Json& content) {
  std::cout << Json{{kind, content}}.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

Json Encode(const Bytes& bytes) { return bytes ? Json(Base64(*bytes)) : Json(); }

void PrintRecords(std::span<const Record> records) {
  for (const Record& record : records) {
    Json headers = Json::array();
    for (const Header& header : record.headers)
      headers.push_back(Json::array({header.name, Encode(header.value)}));
    Print("record", {{"partition", record.partition},
                     {"offset", record.offset},
                     {"timestamp", record.timestamp_ms},
                     {"log_append_time", record.log_append_time},
                     {"epoch", std::to_underlying(record.leader_epoch)},
                     {"key", Encode(record.key)},
                     {"value", Encode(record.value)},
                     {"headers", headers}});
  }
}

Json ProgressOf(const RangeReader& reader) {
  Json offsets = Json::object();
  for (const auto& [partition, progress] : reader.progress())
    offsets[std::to_string(partition)] = progress.next;
  return offsets;
}

std::vector<Range> RangesOf(const Json& request) {
  std::vector<Range> ranges;
  for (const Json& range : request.at("ranges")) {
    ranges.push_back({range.at("partition"), range.at("begin"),
                      range.at("end").is_null() ? Range::kNoEnd : range.at("end").get<int64_t>(),
                      LeaderEpoch{range.at("epoch").get<int32_t>()}});
  }
  return ranges;
}

// Polls a few times into `buffer`, and prints what came. Returns false if the last poll found nothing.
bool ReadSome(RangeReader& reader, RecordBuffer& buffer, size_t poll_size, Millis wait) {
  bool has_more = true;
  size_t count = 0;
  try {
    for (int poll = 0; poll < kPollsPerBuffer && has_more; ++poll) {
      is_woken = false;
      has_more = reader.Read(buffer, poll_size, wait);
      const size_t added = buffer.records().size() - count;
      if (added > (has_more ? poll_size : 0))
        throw Error(kInternal, "a poll for {} records added {} and returned {}", poll_size, added, has_more);
      count += added;
    }
  } catch (const Error&) {
    // What the failed poll has added does not count.
    PrintRecords(std::span(buffer.records()).first(count));
    throw;
  }
  PrintRecords(buffer.records());
  Print("progress", ProgressOf(reader));
  std::cout.flush();
  return has_more;
}

void ReadRanges(Broker& broker, const Json& request) {
  const bool waits = request.at("mode") == "waiting";
  RangeReader reader(broker.NewConsumer(waits ? std::function<void()>() : Wake), request.at("topic"),
                     RangesOf(request));
  for (RecordBuffer buffer; !is_stopped; buffer.Clear()) {
    const bool has_more = ReadSome(reader, buffer, request.at("poll_size"), waits ? kPollTime : Millis(0));
    if (reader.finished()) return;
    // No timeout, so that a lost wake-up hangs here as it would hang a flow.
    if (!waits && !has_more && !is_stopped) is_woken.wait(false);
  }
}

void PrintDivergence(Broker& broker, const Json& request) {
  Json offsets = Json::object();
  for (const auto& [partition, offset] :
       broker.Divergence(request.at("topic"), RangesOf(request), Deadline(kAnswerTime))) {
    offsets[std::to_string(partition)] = offset;
  }
  Print("divergence", offsets);
}

void Run(const Json& request) {
  const auto broker = Connect(MakeSettings(request.at("brokers"), "", request.at("settings").get<Options>()));
  try {
    if (request.at("mode") == "divergence") {
      PrintDivergence(*broker, request);
    } else if (request.at("mode") == "describe") {
      broker->Describe(request.at("topic"), Deadline(kAnswerTime));
    } else {
      std::thread(StopWithInput).detach();
      ReadRanges(*broker, request);
    }
  } catch (const Error& error) {
    Print("error", {{"code", CodeName(error.code())}, {"message", error.message()}});
  }
  // Ours may have handed over to librdkafka.
  Print("reader", broker->DescribeReader(request.at("topic")));
}

}  // namespace
}  // namespace lakepipe::kafka

int main(int count, char** arguments) {
  using namespace lakepipe;
  try {
    if (count != 2) throw Error(kInvalid, "usage: read_topic REQUEST");
    kafka::Run(Json::parse(arguments[1]));
  } catch (...) {
    std::cerr << CurrentError().Describe() << '\n';
    return 1;
  }
}
