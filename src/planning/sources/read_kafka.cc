#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "base/secrets/secrets.h"
#include "planning/core/options.h"
#include "planning/sources/kafka_input.h"
#include "planning/sources/registries.h"
#include "planning/sources/topics.h"
#include "planning/tables/constants.h"
#include "query/native/native.h"
#include "query/sources/record_source.h"

namespace lakepipe::planning {
namespace {

constexpr int64_t kMaxToleratedRecords = 100'000;

class Arguments {
 public:
  Arguments(const Environment& environment, const query::Settings& settings, const sql::Expr& call)
      : environment_(environment), settings_(settings), call_(call) {}

  // Numbered from 1, as in the manual.
  sql::Option At(size_t number) const {
    const sql::Expr& arg = call_.args[number - 1];
    return {fmt::format("argument {} of read_kafka", number), Text(arg), arg.span};
  }

  std::optional<int64_t> Time(size_t number) const {
    const sql::Option option = At(number);
    return option.value.empty() ? std::nullopt : std::optional(IntegerOption(option, 0, INT64_MAX));
  }

  std::string Bound(size_t number) const {
    const sql::Option option = At(number);
    Located(option.span, [&] { ParseBound(option.value); });
    return Lower(Trim(option.value));
  }

  kafka::Options Settings() const {
    if (call_.args.size() < 12) return {};
    const sql::Expr& map = call_.args[11];
    if (map.kind == sql::Expr::kLiteral && map.type.kind == sql::Type::kNull) return {};
    if (map.kind != sql::Expr::kCall || map.text != "map" || map.args.size() % 2 != 0) {
      throw Error(kInvalid, "argument 12 of read_kafka must be map('key', 'value', ...)").At(map.span);
    }
    sql::Options pairs;
    for (size_t i = 0; i < map.args.size(); i += 2)
      pairs.push_back({Text(map.args[i]), Text(map.args[i + 1]), map.args[i].span});
    CheckOptions(pairs);
    kafka::Options options;
    for (const sql::Option& pair : pairs) options[pair.key] = pair.value;
    return options;
  }

 private:
  std::string Text(const sql::Expr& expr) const {
    if (expr.kind == sql::Expr::kLiteral) return expr.text;
    if (expr.kind == sql::Expr::kCall && expr.text == "secret" && expr.args.size() == 1)
      return Located(expr.span, [&] { return SecretReference(Text(expr.args[0])); });
    const Json value = Evaluate(environment_, settings_, expr);
    return value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump();
  }

  const Environment& environment_;
  const query::Settings& settings_;
  const sql::Expr& call_;
};

}  // namespace

kafka::Offsets ParseBound(const std::string& text) {
  const std::string word = Lower(Trim(text));
  if (word.empty() || word == "earliest" || word == "latest") return {};
  const bool shallow = std::ranges::count(text, '{') == 1 && !text.contains('[');
  const Json json = shallow ? Json::parse(text, nullptr, false) : Json();
  kafka::Offsets offsets;
  for (const auto& [partition, offset] : json.is_object() ? json.get<Json::object_t>() : Json::object_t()) {
    const int64_t number = ParseInteger(partition).value_or(-1);
    if (number >= 0 && number < INT32_MAX && offset.is_number_integer() && offset.get<int64_t>() >= 0)
      offsets[static_cast<int32_t>(number)] = offset;
  }
  if (!offsets.empty() && offsets.size() == json.size()) return offsets;
  throw Error(kInvalid, "'{}' is not a position in a topic", Excerpt(text))
      .Hint("{}", R"(Use 'earliest', 'latest', or offsets by partition: '{"0":120,"1":80}')");
}

KafkaInput ParseReadKafka(const Environment& environment, const query::Settings& settings,
                          const sql::Expr& call) {
  if (call.args.size() != 11 && call.args.size() != 12) {
    throw Error(kInvalid, "read_kafka takes 11 or 12 arguments, not {}", call.args.size())
        .Hint(
            "Write read_kafka(bootstrap_servers => 'host:9092', topic => 'topic', group_id => 'group'), or "
            "all by position: "
            "read_kafka('host:9092', 'topic', '', 'group', '', '', '', '', 'raw', 'raw', 0, map())");
  }
  const Arguments arguments(environment, settings, call);
  KafkaInput input{.brokers = arguments.At(1).value,
                   .topics = SplitList(arguments.At(2).value),
                   .topic_pattern = arguments.At(3).value,
                   .group = std::string(Trim(arguments.At(4).value)),
                   .options = arguments.Settings(),
                   .max_bad_records = IntegerOption(arguments.At(11), 0, kMaxToleratedRecords),
                   .start = arguments.Bound(5),
                   .end = arguments.Bound(6),
                   .start_ms = arguments.Time(7),
                   .end_ms = arguments.Time(8),
                   .table = query::AsTable(query::RecordSource::KafkaColumns(), nullptr)};
  if (input.topics.empty() == input.topic_pattern.empty()) {
    throw Error(kInvalid, "read_kafka takes either a topic (argument 2) or a topic pattern (argument 3)")
        .At(call.args[1].span);
  }
  input.registry = TakeRegistry(environment, input.options);
  const auto encoding = [&](size_t number) {
    const auto found =
        formats::kEncodingNames.Find(ChoiceOption(arguments.At(number), formats::kEncodingNames.All()))
            .value();
    if (found != formats::MessageFormat::kRaw && input.topics.size() != 1)
      throw Error(kUnsupported, "a format other than 'raw' is for one topic").At(call.args[1].span);
    if (formats::NeedsRegistry(found) && !input.registry)
      throw Error(kInvalid, "this format needs a schema registry")
          .Hint("Add 'schema.registry.url' to argument 12")
          .At(call.args[number - 1].span);
    return found;
  };
  input.key_encoding = encoding(9);
  input.value_encoding = encoding(10);
  Located(call.args.size() == 12 && !input.options.empty() ? call.args[11].span : call.args[0].span,
          [&] { input.settings(); });
  input.name = "kafka:" + Join(input.topics, ",");
  input.table.qualifier = {"read_kafka"};
  return input;
}

std::vector<query::TopicRanges> ResolveRanges(const KafkaInput& input, kafka::Broker& broker) {
  Strings names = input.topics;
  if (!input.topic_pattern.empty()) {
    names = broker.ListTopics(Deadline(limits::kKafkaTimeout));
    std::erase_if(names, [&](const std::string& name) {
      return name.starts_with("__") || !query::RegexMatchesWhole(name, input.topic_pattern);
    });
    if (names.empty())
      throw Error(kNotFound, "no topic matches '{}'", Excerpt(input.topic_pattern))
          .Hint("The pattern is a regular expression for the whole name");
  }
  std::vector<query::TopicRanges> topics;
  for (const std::string& name : names) {
    if (std::ranges::contains(topics, name, &query::TopicRanges::topic)) continue;
    const Deadline deadline(limits::kKafkaTimeout);
    const kafka::Topic topic = broker.Describe(name, deadline);
    const kafka::Offsets earliest = broker.Earliest(topic, deadline);
    const kafka::Offsets latest = broker.Latest(topic, deadline);
    const auto resolve = [&](const std::string& bound, std::optional<int64_t> time,
                             const kafka::Offsets& otherwise) {
      if (time) return broker.AtTime(topic, *time, deadline);
      kafka::Offsets offsets = ParseBound(bound);
      const kafka::Offsets& rest = bound == "earliest" ? earliest : bound == "latest" ? latest : otherwise;
      offsets.insert(rest.begin(), rest.end());
      if (offsets.size() > latest.size())
        throw Error(kInvalid, "topic '{}' has no partition {}", name, offsets.rbegin()->first);
      return offsets;
    };
    const kafka::Offsets ends = resolve(input.end, input.end_ms, latest);
    query::TopicRanges& found = topics.emplace_back(name);
    for (const auto& [partition, begin] : resolve(input.start, input.start_ms, earliest)) {
      if (begin < earliest.at(partition)) {
        throw Error(kDataLoss, "topic '{}' partition {} no longer has offset {}", name, partition, begin)
            .Hint("Its earliest is {}", earliest.at(partition));
      }
      found.ranges.push_back({partition, begin, std::min(ends.at(partition), latest.at(partition))});
    }
  }
  return topics;
}

}  // namespace lakepipe::planning
