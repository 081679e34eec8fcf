#include "commands/pipe_options.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace lakepipe::commands {
namespace {

constexpr const char* kClusterOption = "virtual_cluster";
constexpr const char* kStrategyHint = "cz.sql.split.kafka.strategy";
constexpr const char* kTaskSizeHint = "cz.mapper.kafka.message.size";
constexpr int64_t kDefaultTaskOffsets = 1'000'000;
constexpr double kMaxSeconds = 7 * 86'400;
// A number below this is seconds by mistake, or it would mean early 1973.
constexpr int64_t kLeastLikelyMillis = 100'000'000'000;

const Strings kNames = {"VIRTUAL_CLUSTER",
                        "INITIAL_DELAY_IN_SECONDS",
                        "BATCH_INTERVAL_IN_SECONDS",
                        "BATCH_SIZE_PER_KAFKA_PARTITION",
                        "MAX_SKIP_BATCH_COUNT_ON_ERROR",
                        "RESET_KAFKA_GROUP_OFFSETS",
                        "COPY_JOB_HINT",
                        "PIPE_EXECUTION_PAUSED",
                        "COMMENT"};

Millis SecondsOption(const sql::Option& option, double least) {
  const auto seconds = ParseDecimal(option.value, 12, 3);
  if (seconds && static_cast<double>(*seconds) >= least * 1000 &&
      static_cast<double>(*seconds) <= kMaxSeconds * 1000)
    return Millis(static_cast<int64_t>(*seconds));
  throw Error(kInvalid, "{} must be a number from {} to {}, not '{}'", Upper(option.key), least, kMaxSeconds,
              Excerpt(option.value));
}

store::Options ParseHints(const std::string& text) {
  if (Trim(text).empty()) return {};
  const auto only_flat = [](int depth, Json::parse_event_t, const Json&) { return depth < 2; };
  const Json json = Json::parse(text, only_flat, false);
  if (!json.is_object() || std::ranges::any_of(json, &Json::is_structured)) {
    throw Error(kInvalid, "COPY_JOB_HINT must be a JSON object of strings")
        .Hint("{}", R"(For example '{"cz.sql.split.kafka.strategy":"size"}')");
  }
  store::Options hints;
  for (const auto& [key, value] : json.items())
    hints[key] = value.is_string() ? value.get<std::string>() : value.dump();
  return hints;
}

store::Options HintsOf(const store::Options& options) {
  return ParseHints(options.contains(kHintOption) ? options.at(kHintOption) : "");
}

int64_t TaskOffsets(store::Options hints) {
  const int64_t size = hints.contains(kTaskSizeHint)
                           ? IntegerOption({kTaskSizeHint, hints[kTaskSizeHint]}, 1, INT32_MAX)
                           : kDefaultTaskOffsets;
  const std::string strategy = Lower(hints.try_emplace(kStrategyHint, "simple").first->second);
  if (strategy != "simple" && strategy != "size")
    throw Error(kInvalid, "{} is 'simple' or 'size', not '{}'", kStrategyHint, Excerpt(strategy));
  return strategy == "size" ? size : 0;
}

void ApplyOption(const sql::Option& option, int64_t created_ms, flow::Spec& spec) {
  if (option.key == "initial_delay_in_seconds")
    spec.start_at_ms = created_ms + SecondsOption(option, 0).count();
  if (option.key == "batch_interval_in_seconds") spec.interval = SecondsOption(option, 0.1);
  if (option.key == "batch_size_per_kafka_partition")
    spec.batch_records = IntegerOption(option, 1, INT32_MAX);
  if (option.key == "max_skip_batch_count_on_error")
    spec.max_error_batches = IntegerOption(option, 0, INT32_MAX);
  if (option.key == kHintOption) spec.task_offsets = TaskOffsets(ParseHints(option.value));
}

void CheckOption(Invocation& call, const sql::Option& option) {
  flow::Spec unused;
  ApplyOption(option, 0, unused);
  if (option.key == kPausedOption) BooleanOption(option);
  if (option.key == kClusterOption) Require<store::Cluster>(call, {{Lower(Trim(option.value))}, option.span});
  if (option.key == kResetOption) {
    if (const int64_t time = ResetOf({{option.key, option.value}}).timestamp_ms;
        time > kLeastLikelyMillis / 1000 && time < kLeastLikelyMillis) {
      call.warnings.push_back(fmt::format("RESET_KAFKA_GROUP_OFFSETS counts milliseconds, so {} is {}", time,
                                          FormatTime(call, time)));
    }
  }
  query::Settings settings;
  for (const auto& [key, value] : option.key == kHintOption ? ParseHints(option.value) : store::Options()) {
    if (key == kStrategyHint || key == kTaskSizeHint || ApplySetting(settings, key, value)) continue;
    const std::string suggestion =
        Suggest(key, {kStrategyHint, kTaskSizeHint, "cz.sql.cast.mode", "cz.sql.timezone"});
    call.warnings.emplace_back(
        Trim(fmt::format("the hint {} is kept, but has no effect. {}", Excerpt(key), suggestion)));
  }
}

}  // namespace

store::Options ReadPipeOptions(Invocation& call, const sql::Options& options) {
  sql::Options renamed = options;
  for (sql::Option& option : renamed)
    option.key = EqualsIgnoreCase(option.key, "copy_hints") ? kHintOption : Lower(option.key);
  CheckOptions(renamed);
  store::Options checked;
  for (const sql::Option& option : renamed) {
    if (!std::ranges::contains(kNames, Upper(option.key)))
      RefuseOption({Upper(option.key), "", option.span}, kNames);
    // Scripts write NAME = '' for an option that they leave at its default.
    if (option.value.empty() && option.key != "comment" && option.key != kHintOption &&
        option.key != kPausedOption)
      continue;
    Located(option.span, [&] { CheckOption(call, option); });
    checked[option.key] = option.value;
  }
  return checked;
}

flow::Reset ResetOf(const store::Options& options) {
  const std::string value = options.contains(kResetOption) ? Lower(Trim(options.at(kResetOption))) : "none";
  const Strings words = {"none", "valid", "earliest", "latest"};
  if (const auto word = std::ranges::find(words, value); word != words.end())
    return {static_cast<flow::Reset::Kind>(word - words.begin())};
  if (const auto time = ParseInteger(value); time && *time >= 0) return {flow::Reset::kTimestamp, *time};
  throw Error(kInvalid, "RESET_KAFKA_GROUP_OFFSETS cannot be '{}'", Excerpt(value))
      .Hint("Use none, valid, earliest, latest, or a time in milliseconds such as 1737789688000");
}

std::string ClusterOf(const store::Pipe& pipe) {
  return pipe.options.contains(kClusterOption) ? Lower(Trim(pipe.options.at(kClusterOption)))
                                               : kDefaultCluster;
}

query::Settings SettingsOf(const store::Pipe& pipe) {
  query::Settings settings{pipe.schema, pipe.time_zone, pipe.tolerant_casts};
  for (const auto& [key, value] : HintsOf(pipe.options)) ApplySetting(settings, key, value);
  return settings;
}

std::string PortableHints(const store::Pipe& pipe) {
  store::Options hints = HintsOf(pipe.options);
  if (pipe.time_zone != query::Settings().time_zone) hints.try_emplace("cz.sql.timezone", pipe.time_zone);
  if (pipe.tolerant_casts) hints.try_emplace("cz.sql.cast.mode", "tolerant");
  return hints.empty() ? "" : Json(hints).dump();
}

void ApplyPipeOptions(const store::Pipe& pipe, flow::Spec& spec) {
  for (const auto& [key, value] : pipe.options) ApplyOption({key, value}, pipe.created_ms, spec);
}

}  // namespace lakepipe::commands
