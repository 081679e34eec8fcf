#include "flow/report.h"

#include <array>
#include <nlohmann/json.hpp>

#include "base/json.h"

namespace lakepipe::flow {

// These names are the stored format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Meter, input_bytes, commits, commit_micros, memory_bytes,
                                                index_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Standstill, cause, reason, since_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Report, state, workers, partitions, has_position, committed,
                                                meter, standstills)

void Report::Merge(const Report& other) {
  // A node that is handing over does not make the flow a stopping one.
  static constexpr std::array kRanks = {State::kCheckpointStopping, State::kStopping, State::kScheduling,
                                        State::kRunning, State::kRecovering};
  if (std::ranges::find(kRanks, other.state) > std::ranges::find(kRanks, state)) state = other.state;
  if (!trouble) trouble = other.trouble;
  workers += other.workers;
  partitions.insert(partitions.end(), other.partitions.begin(), other.partitions.end());
  standstills.insert(other.standstills.begin(), other.standstills.end());
  has_position |= other.has_position;
  for (const auto& [partition, offset] : other.committed)
    committed[partition] = std::max(committed[partition], offset);
  meter = {meter.input_bytes + other.meter.input_bytes, meter.commits + other.meter.commits,
           meter.commit_micros + other.meter.commit_micros, meter.memory_bytes + other.meter.memory_bytes,
           meter.index_bytes + other.meter.index_bytes};
}

std::string Report::Encode() const {
  Json json = *this;
  if (trouble)
    json["trouble"] = {
        {"code", CodeName(trouble->code())}, {"message", trouble->message()}, {"hint", trouble->hint()}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Report Report::Decode(const std::string& text) {
  const Json json = Json::parse(text);
  Report report = json;
  if (json.contains("trouble")) {
    const auto field = [&](const char* name) { return json["trouble"].at(name).get<std::string>(); };
    report.trouble = Error(CodeNamed(field("code")), "{}", field("message")).Hint("{}", field("hint"));
  }
  return report;
}

}  // namespace lakepipe::flow
