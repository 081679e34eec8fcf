#include "statements/flows/lookup.h"

namespace lakepipe::statements {

std::optional<store::Flow> FindFlow(const Invocation& call, sql::FlowSpelling spelling,
                                    const sql::Name& name) {
  store::Definitions& definitions = call.context.definitions;
  if (!name.is_id) return definitions.FindFlow(spelling, planning::Qualify(call.session.settings, name));
  auto flow = definitions.FindById<store::Flow>(name.parts[0]);
  return flow && flow->spelling == spelling ? flow : std::nullopt;
}

store::Flow RequireFlow(const Invocation& call, sql::FlowSpelling spelling, const sql::Name& name) {
  if (auto flow = FindFlow(call, spelling, name)) return *std::move(flow);
  if (name.is_id) ThrowNoSuchId(store::Flow::KindOf(spelling), name);
  Strings known;
  for (const store::Flow& other : FlowsSpelt(call.context.definitions, spelling))
    known.push_back(other.name.ToString());
  planning::ThrowNotFound(store::Flow::KindOf(spelling), planning::Qualify(call.session.settings, name),
                          known, name.span);
}

std::vector<store::Flow> FlowsSpelt(store::Definitions& definitions, sql::FlowSpelling spelling) {
  auto flows = definitions.List<store::Flow>();
  std::erase_if(flows, [&](const store::Flow& flow) { return flow.spelling != spelling; });
  return flows;
}

void WhileHalted(Invocation& call, const store::Flow& flow,
                 const std::function<void(store::Flow& stored)>& change) {
  const control::Supervisor::Halt halt(call.context.supervisor, flow.id);
  call.context.supervisor.DeliverLetters(flow);
  store::Flow stored = call.context.definitions.FindById<store::Flow>(flow.id).value();
  change(stored);
}

}  // namespace lakepipe::statements
