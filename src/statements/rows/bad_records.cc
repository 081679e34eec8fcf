#include "statements/rows/bad_records.h"

#include <set>

#include "flow/batch/batch.h"
#include "statements/rows/queries.h"

namespace lakepipe::statements {
namespace {

using Finder = std::function<query::Rejections(const std::string& topic, flow::Records records)>;

Finder BadRecordFinder(Invocation& call, const sql::Query& query, const query::Target* target,
                       const sql::TableRef& reference, const planning::KafkaInput& input) {
  const auto resolver = [&](const sql::TableRef& other) {
    return &other == &reference ? input.table : Resolve(call, other);
  };
  return [&call, plan = query::CompileTracingRecords(query, resolver, call.session.settings, target),
          queries = std::make_shared<std::map<std::string, flow::RecordQuery>>()](const std::string& topic,
                                                                                  flow::Records records) {
    const TimeZone zone = TimeZone::Named(call.session.settings.time_zone);
    return queries->try_emplace(topic, call.context.engine, plan, topic, zone).first->second.FindBad(records);
  };
}

}  // namespace

query::RecordFilter RefuseBadRecords(Invocation& call, const sql::Query& query, const query::Target* target,
                                     const sql::TableRef& reference, const planning::KafkaInput& input) {
  return [find_bad = BadRecordFinder(call, query, target, reference, input)](
             const std::string& topic, std::vector<kafka::Record>& records) {
    const query::Rejections bad = find_bad(topic, records);
    if (bad.empty()) return;
    throw Error(kBadValue, "bad record at {}",
                flow::DescribeRejection(topic, records[bad.begin()->first], bad.begin()->second));
  };
}

query::RecordFilter PassOverBadRecords(Invocation& call, const sql::Query& query, const query::Target* target,
                                       const sql::TableRef& reference, const planning::KafkaInput& input) {
  struct State {
    // A query can read the same record twice.
    std::set<std::tuple<std::string, int32_t, int64_t>> passed_over;
    std::string first;
    size_t warning = 0;
  };
  return
      [&call, find_bad = BadRecordFinder(call, query, target, reference, input), most = input.max_bad_records,
       state = std::make_shared<State>()](const std::string& topic, std::vector<kafka::Record>& records) {
        const query::Rejections bad = find_bad(topic, records);
        if (bad.empty()) return;
        if (state->passed_over.empty()) {
          state->first = flow::DescribeRejection(topic, records[bad.begin()->first], bad.begin()->second);
          state->warning = call.warnings.size();
          call.warnings.emplace_back();
        }
        for (const auto& [index, reason] : bad)
          state->passed_over.emplace(topic, records[index].partition, records[index].offset);
        std::erase_if(records, [&](const kafka::Record& record) {
          return state->passed_over.contains({topic, record.partition, record.offset});
        });
        call.job.records_rejected = std::ssize(state->passed_over);
        if (call.job.records_rejected > most) {
          throw Error(kBadValue, "the read has more than {} bad record(s); the first is at {}", most,
                      state->first)
              .Hint("Mend the query, or raise argument 11 of read_kafka");
        }
        call.warnings[state->warning] = fmt::format("passed over {} bad record(s); the first is at {}",
                                                    call.job.records_rejected, state->first);
      };
}

}  // namespace lakepipe::statements
