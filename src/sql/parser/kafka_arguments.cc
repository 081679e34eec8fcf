#include "sql/parser/kafka_arguments.h"

#include <algorithm>
#include <array>

namespace lakepipe::sql {
namespace {

struct KafkaParameter {
  std::string_view name;
  std::string_view short_name;
  std::string_view otherwise;
};

constexpr KafkaParameter kKafkaParameters[] = {{"bootstrap_servers", "brokers"},
                                               {"topic", "topics"},
                                               {"topic_pattern"},
                                               {"group_id", "group"},
                                               {"starting_offsets"},
                                               {"ending_offsets"},
                                               {"starting_timestamp"},
                                               {"ending_timestamp"},
                                               {"key_format", "", "raw"},
                                               {"value_format", "", "raw"},
                                               {"max_errors", "", "0"},
                                               {"kafka_configs", "options"}};

size_t PlaceOfParameter(const std::string& name, Span span) {
  Strings known;
  for (const KafkaParameter& parameter : kKafkaParameters) {
    if (name == parameter.name || name == parameter.short_name) return known.size();
    known.emplace_back(parameter.name);
  }
  throw Error(kInvalid, "read_kafka has no argument {}", Excerpt(name))
      .Hint("{}", Suggest(name, known, "It has " + Join(known)))
      .At(span);
}

}  // namespace

void PlaceKafkaArguments(Expr& call) {
  std::array<std::optional<Expr>, std::size(kKafkaParameters)> placed;
  for (size_t i = 0; i < call.args.size(); ++i) {
    const Span span = call.args[i].span;
    if (call.names[i].empty() && (i >= placed.size() || (i > 0 && !call.names[i - 1].empty())))
      throw Error(kSyntax, "this argument needs a name, as in topic => 'orders'").At(span);
    const size_t place = call.names[i].empty() ? i : PlaceOfParameter(call.names[i], span);
    if (placed[place]) throw Error(kInvalid, "{} is given twice", kKafkaParameters[place].name).At(span);
    placed[place] = call.args[i];
  }
  const Span first = call.args[0].span;
  if (!placed[0]) throw Error(kInvalid, "read_kafka needs bootstrap_servers => 'host:9092'").At(first);
  if (!placed.back()) placed.back() = Expr{.kind = Expr::kCall, .text = "map", .span = first};
  call.args.clear();
  call.names.clear();
  for (size_t i = 0; i < placed.size(); ++i)
    call.args.push_back(placed[i].value_or(
        Expr{.text = std::string(kKafkaParameters[i].otherwise), .type = Type::kString, .span = first}));
}

}  // namespace lakepipe::sql
