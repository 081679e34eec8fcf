#include <span>

#include "sql/parser/token_stream.h"

namespace lakepipe::sql {
namespace {

struct Phrase {
  std::string_view text;
  Show::Subject subject;
  FlowSpelling spelling = FlowSpelling::kPipe;
};

constexpr Phrase kLists[] = {{"schemas", Show::kSchemas},         {"databases", Show::kSchemas},
                             {"tables", Show::kTables},           {"pipes", Show::kPipes},
                             {"pipelines", Show::kPipelines},     {"streaming pipelines", Show::kPipelines},
                             {"connections", Show::kConnections}, {"storage connections", Show::kConnections},
                             {"table streams", Show::kStreams},   {"vclusters", Show::kVirtualClusters},
                             {"catalogs", Show::kCatalogs},       {"jobs", Show::kJobs},
                             {"functions", Show::kFunctions},     {"views", Show::kViews},
                             {"topics", Show::kTopics},           {"nodes", Show::kNodes},
                             {"mirrors", Show::kMirrors}};
constexpr Phrase kShownObjects[] = {
    {"create table", Show::kCreateTable},
    {"create view", Show::kCreateTable},
    {"partitions", Show::kPartitions},
    {"columns in", Show::kTable},
    {"columns from", Show::kTable},
    {"create pipe", Show::kCreateFlow},
    {"create pipeline", Show::kCreateFlow, FlowSpelling::kPipeline},
    {"create streaming pipeline", Show::kCreateFlow, FlowSpelling::kPipeline},
    {"tblproperties", Show::kTableProperties},
    {"snapshots for", Show::kSnapshots},
    {"dead letters for pipe", Show::kDeadLetters},
    {"dead letters for pipeline", Show::kDeadLetters, FlowSpelling::kPipeline},
    {"dead letters for streaming pipeline", Show::kDeadLetters, FlowSpelling::kPipeline}};
constexpr Phrase kDescribedObjects[] = {{"table stream", Show::kStream},
                                        {"table", Show::kTable},
                                        {"external table", Show::kTable},
                                        {"view", Show::kTable},
                                        {"pipe", Show::kPipe},
                                        {"pipeline", Show::kPipeline},
                                        {"streaming pipeline", Show::kPipeline},
                                        {"connection", Show::kConnection},
                                        {"storage connection", Show::kConnection},
                                        {"vcluster", Show::kVirtualCluster},
                                        {"catalog", Show::kCatalog},
                                        {"topic", Show::kTopic},
                                        {"job", Show::kJob},
                                        {"mirror", Show::kMirror}};

constexpr Phrase kAudited[] = {{"pipe", Show::kAudit},
                               {"pipeline", Show::kAudit, FlowSpelling::kPipeline},
                               {"streaming pipeline", Show::kAudit, FlowSpelling::kPipeline}};

bool AcceptPhrase(TokenStream& tokens, std::span<const Phrase> phrases, Show& show) {
  for (const Phrase& phrase : phrases) {
    if (!tokens.Accept(phrase.text)) continue;
    show.subject = phrase.subject;
    show.spelling = phrase.spelling;
    return true;
  }
  return false;
}

void ReadBrokers(TokenStream& tokens, Show& show) {
  if (tokens.Accept("connection")) {
    const Span span = tokens.Peek().span;
    show.options.push_back({"connection", tokens.ExpectName(), span});
  }
  if (tokens.Accept("with") || tokens.Accept("options")) ReadOptionList(tokens, show.options);
}

// A topic's name keeps its letter case, and may hold dots and dashes.
void ReadTopic(TokenStream& tokens, Show& show) {
  const size_t begin = tokens.position();
  std::string name = tokens.Peek().kind == Token::kString ? tokens.Take().text : tokens.ExpectNameAsWritten();
  while (tokens.position() == tokens.SpanFrom(begin).end &&
         (tokens.AtName() || tokens.Peek().kind == Token::kNumber || tokens.At(".") || tokens.At("-")))
    name += tokens.TextOf(tokens.Take().span);
  show.name = {{name}, tokens.SpanFrom(begin)};
  ReadBrokers(tokens, show);
}

void ReadDescribe(TokenStream& tokens, Show& show) {
  const auto accept_extended = [&] {
    show.extended |= tokens.AtName(1) && (tokens.Accept("extended") || tokens.Accept("formatted"));
  };
  show.subject = Show::kTable;
  show.form = Show::Form::kDescribe;
  accept_extended();
  // With nothing after it, the word is a table's name.
  if (tokens.AtName(1) || tokens.Peek(1).kind == Token::kString)
    AcceptPhrase(tokens, kDescribedObjects, show);
  accept_extended();
  if (show.subject == Show::kTopic) return ReadTopic(tokens, show);
  const Span span = tokens.Peek().span;
  show.name = show.subject == Show::kJob        ? Name{{tokens.ExpectString()}, span}
              : show.subject == Show::kPipeline ? tokens.ExpectNameOrId()
                                                : tokens.ExpectQualifiedName();
  show.extended |= tokens.Accept("extended");
}

void ReadList(TokenStream& tokens, Show& show) {
  show.form = Show::Form::kList;
  if (!AcceptPhrase(tokens, kLists, show)) {
    Strings known;
    for (const Phrase& phrase : kLists) known.push_back(Upper(phrase.text));
    for (const Phrase& phrase : kShownObjects) known.push_back(Upper(phrase.text));
    tokens.Fail("one of " + Join(known), known);
  }
  if (show.subject == Show::kTopics) {
    if (!tokens.Accept("in")) tokens.Accept("from");
    return ReadBrokers(tokens, show);
  }
  if (!tokens.Accept("in") && !tokens.Accept("from")) return;
  if (tokens.AtName(1) && !IsReserved(tokens.Peek(1).text) && !tokens.Accept("schema") &&
      !tokens.Accept("catalog"))
    tokens.Accept("vcluster");
  show.name = tokens.ExpectQualifiedName();
}

}  // namespace

Show ReadShow(TokenStream& tokens) {
  Show show;
  if (tokens.Accept("verify")) {
    if (!AcceptPhrase(tokens, kAudited, show)) tokens.Fail("PIPE or PIPELINE", {"PIPE", "PIPELINE"});
    show.name = tokens.ExpectNameOrId();
    show.extended = tokens.Accept("deep");
    return show;
  }
  if (!tokens.Take().Is("show")) {
    ReadDescribe(tokens, show);
  } else if (AcceptPhrase(tokens, kShownObjects, show)) {
    const bool is_of_flow = show.subject == Show::kCreateFlow || show.subject == Show::kDeadLetters;
    show.name = is_of_flow ? tokens.ExpectNameOrId() : tokens.ExpectQualifiedName();
  } else {
    ReadList(tokens, show);
  }
  if (tokens.Accept("like") || tokens.Peek().kind == Token::kString) show.like = tokens.ExpectString();
  if (show.subject == Show::kTopics) ReadBrokers(tokens, show);
  return show;
}

}  // namespace lakepipe::sql
