#include "statements/tables/views.h"

#include <deque>

#include "planning/flow_body.h"
#include "planning/table_change.h"
#include "query/sources/sources.h"
#include "sql/masking.h"
#include "sql/print.h"
#include "statements/core/dependents.h"
#include "statements/core/differences.h"
#include "statements/core/results.h"
#include "statements/rows/queries.h"

namespace lakepipe::statements {
namespace {

void NameColumns(Invocation& call, const sql::CreateView& statement, store::View& view) {
  const query::Plan plan = CompileQuery(call, statement.query);
  for (const query::Column& column : plan.columns) view.outputs.push_back(Lower(column.name));
  view.columns = statement.columns.empty() ? view.outputs : statement.columns;
  if (view.columns.size() != view.outputs.size())
    throw Error(kInvalid, "the query gives {} column(s), but {} are listed", view.outputs.size(),
                view.columns.size())
        .At(statement.name.span);
  for (std::set<std::string> seen; const std::string& name : view.columns) {
    if (!seen.insert(name).second)
      throw Error(kInvalid, "the view would have two columns {}", sql::QuoteName(name))
          .Hint("Give one another name with AS")
          .At(statement.query->span);
  }
}

// The flows that use it go on with the new query, from their positions.
void ReplaceView(Invocation& call, const store::View& view) {
  Context& context = call.context;
  std::deque<control::Supervisor::Halt> halts;
  std::vector<store::Flow> flows = context.definitions.List<store::Flow>();
  std::erase_if(flows, [&](const store::Flow& flow) {
    return !std::ranges::contains(flow.query.tables_read, view.name);
  });
  for (store::Flow& flow : flows) flow = planning::FollowView(call.environment, flow);
  for (const store::Flow& flow : flows) halts.emplace_back(context.supervisor, flow.id);
  const auto store_all = [&] {
    context.definitions.Put(view);
    for (const store::Flow& flow : flows) {
      context.definitions.Amend(flow.id, [&](store::Flow& stored) {
        stored.generation = flow.generation;
        stored.query.tables_read = flow.query.tables_read;
        return true;
      });
    }
  };
  call.receipt.Seal(store_all, {.warnings = call.warnings});
}

}  // namespace

Result Execute(Invocation& call, const sql::CreateView& statement) {
  if (const auto secrets = sql::FindSecrets(call.request.sql); !secrets.empty())
    throw Error(kInvalid, "a view cannot hold a secret that is written out")
        .Hint("Write secret('name') in its place")
        .At(secrets[0]);
  store::View view{NewDefinition(call, NewName(call, statement.name), statement.comment),
                   planning::WithFullNames(statement.text, statement.query->span.begin, *statement.query,
                                           call.session.settings)};
  // So that it is found if it reads itself.
  if (statement.or_replace) call.environment.view_drafts[view.name] = view;
  NameColumns(call, statement, view);
  call.environment.view_drafts.clear();

  const std::scoped_lock lock(call.context.definitions_mutex);
  const auto old = Find<store::View>(call, statement.name);
  const bool is_same =
      old && IsSameSql(old->text, view.text) && old->columns == view.columns && old->outputs == view.outputs;
  if (old) Differences().Compare("query", is_same).Warn(call, store::View::kKind, statement);
  if (const auto kind = planning::KindOfRelation(call.environment, NewName(call, statement.name));
      !kind.empty() && !(old && statement.or_replace))
    return AlreadyExists(kind, statement);
  call.environment.view_drafts[view.name] = view;
  old && !is_same ? ReplaceView(call, view) : Save(call, view);
  return {};
}

void DropView(Invocation& call, const sql::Drop& drop) {
  const auto view = Existing<store::View>(call, drop);
  if (!view) return;
  RequireUnused(store::View::kKind, drop.name, FlowsReading(call.context.definitions, view->name));
  Erase(call, *view);
}

ResolvedTable ShowViews(Invocation& call, const sql::Show& show) {
  std::vector<Row> rows;
  for (const store::View& view : call.context.definitions.List<store::View>()) {
    if (IsListed(call, show, view.name)) rows.push_back({view.name.schema, view.name.name, view.text});
  }
  return query::RowsTable(
      {{"schema_name", Type::kString}, {"view_name", Type::kString}, {"query", Type::kString}},
      std::move(rows));
}

std::string ViewDefinition(const store::View& view) {
  return fmt::format("CREATE VIEW {}{}{} AS\n{}", store::QuoteFullName(view.name),
                     view.columns == view.outputs ? "" : sql::PrintNameList(view.columns),
                     sql::PrintComment(view.comment), view.text);
}

}  // namespace lakepipe::statements
