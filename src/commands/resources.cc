#include "commands/resources.h"

#include <nlohmann/json.hpp>

#include "base/limits.h"
#include "base/numbers.h"
#include "commands/flows.h"
#include "commands/pipelines.h"
#include "commands/statements.h"
#include "sql/script.h"

namespace lakepipe::commands {
namespace {

template <typename Use>
auto WithKind(Resources::Kind kind, const Use& use) {
  return kind == Resources::kPipeline ? use(store::Pipeline())
         : kind == Resources::kPipe   ? use(store::Pipe())
                                      : use(store::Connector());
}

Json Metadata(Context& context, const store::Pipeline& pipeline) {
  Json json = PipelineMetadata(context, pipeline, pipeline.name.schema, true);
  json["stop"] = json["stop_mode"];
  return json;
}

Json Metadata(Context& context, const store::Pipe& pipe) { return PipeMetadata(context, pipe); }

Json Metadata(Context&, const store::Connector& connector) {
  Json json = {{"name", connector.name.name},
               {"schema", connector.name.schema},
               {"connector", connector.is_source ? "kafka" : "iceberg"},
               {"type", connector.is_source ? "source" : "sink"},
               {"columns", Json::array()},
               {"creator", connector.creator},
               {"created_at", connector.created_ms * 1000}};
  for (const auto& [key, value] : connector.options) json["options"][key] = sql::ShownValue(key, value);
  for (const sql::ColumnDefinition& column : connector.columns) {
    Json& entry = json["columns"].emplace_back(
        Json{{"name", column.name}, {"type", column.type.ToString()}, {"nullable", !column.not_null}});
    if (!column.metadata.empty()) entry["metadata"] = column.metadata;
    if (column.generated) entry["generated"] = column.generated->text;
  }
  return json;
}

struct FlowFacts {
  store::TableLink target;
  std::string position_key;
  std::string tag;
  int64_t created_ms = 0;
};

FlowFacts RequireFlow(Context& context, Resources::Kind kind, const std::string& id) {
  if (const auto pipe = context.definitions.FindById<store::Pipe>(id); pipe && kind == Resources::kPipe)
    return {pipe->target, pipe->position_key, "pipe." + FullName(pipe->name), pipe->created_ms};
  if (const auto pipeline = context.definitions.FindById<store::Pipeline>(id);
      pipeline && kind == Resources::kPipeline)
    return {pipeline->target, PositionKey(*pipeline), "pipeline." + FullName(pipeline->name),
            pipeline->created_ms};
  throw NoSuchResource(kind, id);
}

}  // namespace

Error NoSuchResource(Resources::Kind kind, const std::string& id) {
  return {kNotFound, "no {} has the id '{}'", WithKind(kind, []<typename T>(const T&) { return T::kKind; }),
          Excerpt(id)};
}

Strings Resources::Ids(Kind kind) const {
  return WithKind(kind, [&]<typename T>(const T&) {
    Strings ids;
    for (const T& definition : context_.definitions.List<T>()) ids.push_back(definition.id);
    return ids;
  });
}

Json Resources::Describe(Kind kind, const Strings& ids) const {
  return WithKind(kind, [&]<typename T>(const T&) {
    std::vector<T> found;
    for (const std::string& id : ids) {
      if (auto definition = context_.definitions.FindById<T>(id)) found.push_back(*std::move(definition));
    }
    return Json(ExamineAll(found, [&](const T& definition) {
      Json json = Metadata(context_, definition);
      json["id"] = definition.id;
      return json;
    }));
  });
}

Json Resources::Checkpoints(Kind kind, const std::string& id) const {
  const FlowFacts flow = RequireFlow(context_, kind, id);
  Json checkpoints = Json::array();
  RequireLinked(context_, flow.target, "flow")
      .metadata->VisitAncestors([&](const iceberg::Snapshot& snapshot) {
        iceberg::Properties summary = snapshot.summary;
        if (summary["lakepipe.action"] != "load" ||
            !summary.contains("lakepipe.position." + flow.position_key))
          return true;
        const auto count = [&](const std::string& name) {
          return ParseInteger(summary["lakepipe." + name]).value_or(0);
        };
        checkpoints.push_back({{"id", std::to_string(snapshot.id)},
                               {"sequence_number", snapshot.sequence_number},
                               {"finish_time", snapshot.timestamp_ms * 1000},
                               {"offsets", Json::parse(summary["lakepipe.offsets"])},
                               {"records_read", count("records-read")},
                               {"records_filtered", count("records-filtered")},
                               {"records_rejected", count("records-rejected")},
                               {"rows_written", count("rows-written")}});
        return true;
      });
  return checkpoints;
}

Json Resources::Errors(Kind kind, const std::string& id) const {
  const FlowFacts flow = RequireFlow(context_, kind, id);
  Json errors = Json::array();
  for (const Row& job : context_.jobs.Failures(flow.tag, flow.created_ms * 1000, limits::kPageItems)) {
    errors.push_back({{"id", std::to_string(std::get<int64_t>(job[0]))},
                      {"created_at", std::get<int64_t>(job[1])},
                      {"message", std::get<std::string>(job[2])}});
  }
  return errors;
}

}  // namespace lakepipe::commands
