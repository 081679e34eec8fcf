#include <span>

#include "sql/token_stream.h"

namespace lakepipe::sql {
namespace {

struct Form {
  std::string_view phrase;
  Show::Subject subject;
};

constexpr Form kLists[] = {{"schemas", Show::kSchemas},         {"databases", Show::kSchemas},
                           {"tables", Show::kTables},           {"pipes", Show::kPipes},
                           {"pipelines", Show::kPipelines},     {"streaming pipelines", Show::kPipelines},
                           {"connections", Show::kConnections}, {"storage connections", Show::kConnections},
                           {"table streams", Show::kStreams},   {"vclusters", Show::kClusters},
                           {"catalogs", Show::kCatalogs},       {"jobs", Show::kJobs},
                           {"functions", Show::kFunctions},     {"nodes", Show::kNodes}};
constexpr Form kShownObjects[] = {{"create table", Show::kCreateTable},
                                  {"create pipe", Show::kCreatePipe},
                                  {"tblproperties", Show::kTableProperties},
                                  {"snapshots for", Show::kSnapshots},
                                  {"dead letters for pipe", Show::kDeadLetters},
                                  {"dead letters for pipeline", Show::kPipelineLetters},
                                  {"dead letters for streaming pipeline", Show::kPipelineLetters}};
constexpr Form kDescribedObjects[] = {
    {"table stream", Show::kStream},   {"table", Show::kTable},
    {"external table", Show::kTable},  {"pipe", Show::kPipe},
    {"pipeline", Show::kPipeline},     {"streaming pipeline", Show::kPipeline},
    {"connection", Show::kConnection}, {"storage connection", Show::kConnection},
    {"vcluster", Show::kCluster},      {"catalog", Show::kCatalog},
    {"topic", Show::kTopic},           {"job", Show::kJob}};

constexpr Form kAudited[] = {{"pipe", Show::kPipeAudit},
                             {"pipeline", Show::kPipelineAudit},
                             {"streaming pipeline", Show::kPipelineAudit}};

bool AcceptForm(TokenStream& tokens, std::span<const Form> forms, Show& show) {
  for (const Form& form : forms) {
    if (!tokens.Accept(form.phrase)) continue;
    show.subject = form.subject;
    return true;
  }
  return false;
}

// A topic's name keeps its letter case, and may hold dots and dashes.
void ReadTopic(TokenStream& tokens, Show& show) {
  const size_t begin = tokens.position();
  std::string name = tokens.Peek().kind == Token::kString ? tokens.Take().text : tokens.ExpectNameAsWritten();
  while (tokens.position() == tokens.SpanFrom(begin).end &&
         (tokens.AtName() || tokens.Peek().kind == Token::kNumber || tokens.At(".") || tokens.At("-")))
    name += tokens.TextOf(tokens.Take().span);
  show.name = {{name}, tokens.SpanFrom(begin)};
  if (tokens.Accept("connection")) {
    const Span span = tokens.Peek().span;
    show.options.push_back({"connection", tokens.ExpectName(), span});
  }
  if (tokens.Accept("with") || tokens.Accept("options")) ReadOptionList(tokens, show.options);
}

void ReadDescribe(TokenStream& tokens, Show& show) {
  const auto accept_extended = [&] {
    show.extended |= tokens.AtName(1) && (tokens.Accept("extended") || tokens.Accept("formatted"));
  };
  show.subject = Show::kTable;
  accept_extended();
  // With nothing after it, the word is a table's name.
  if (tokens.AtName(1) || tokens.Peek(1).kind == Token::kString) AcceptForm(tokens, kDescribedObjects, show);
  accept_extended();
  if (show.subject == Show::kTopic) return ReadTopic(tokens, show);
  const Span span = tokens.Peek().span;
  show.name = show.subject == Show::kJob        ? Name{{tokens.ExpectString()}, span}
              : show.subject == Show::kPipeline ? tokens.ExpectNameOrId()
                                                : tokens.ExpectQualifiedName();
  show.extended |= tokens.Accept("extended");
}

}  // namespace

Show ReadShow(TokenStream& tokens) {
  Show show;
  if (tokens.Accept("verify")) {
    if (!AcceptForm(tokens, kAudited, show)) tokens.Fail("PIPE or PIPELINE", {"PIPE", "PIPELINE"});
    show.name = tokens.ExpectNameOrId();
    show.extended = tokens.Accept("deep");
    return show;
  }
  if (!tokens.Take().Is("show")) {
    ReadDescribe(tokens, show);
  } else if (AcceptForm(tokens, kShownObjects, show)) {
    show.name = tokens.ExpectQualifiedName();
  } else if (!AcceptForm(tokens, kLists, show)) {
    Strings known;
    for (const Form& form : kLists) known.push_back(Upper(form.phrase));
    for (const Form& form : kShownObjects) known.push_back(Upper(form.phrase));
    tokens.Fail("one of " + Join(known), known);
  } else if (tokens.Accept("in") || tokens.Accept("from")) {
    if (tokens.AtName(1) && !IsReserved(tokens.Peek(1).text) && !tokens.Accept("schema") &&
        !tokens.Accept("catalog"))
      tokens.Accept("vcluster");
    show.name = tokens.ExpectQualifiedName();
  }
  if (tokens.Accept("like") || tokens.Peek().kind == Token::kString) show.like = tokens.ExpectString();
  return show;
}

}  // namespace lakepipe::sql
