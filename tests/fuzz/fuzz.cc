// libFuzzer's entry point. FUZZ_TARGET names the reader; run.py sets it, and makes the first inputs.

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>

#include <cstdlib>
#include <numeric>

#include "base/limits.h"
#include "formats/inference.h"
#include "formats/json/parser/json_reader.h"
#include "formats/registry/registry.h"
#include "iceberg/io/manifest.h"
#include "kafka/fetch/log_cursor.h"
#include "sql/script.h"
#include "sql/statement.h"

namespace lakepipe {
namespace {

using Target = std::function<void(std::string_view input)>;

std::string Variable(const char* name) { return std::getenv(name) != nullptr ? std::getenv(name) : ""; }

void Require(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "{}\n", what);
  std::abort();
}

// The only acceptable way to refuse is an Error with a code that blames the input.
void Refusable(const std::function<void()>& work) try { work(); } catch (const Error& error) {
  Require(error.code() != kInternal, error.message());
}

void FuzzSql(std::string_view text) {
  sql::MaskSecrets(text);
  sql::SplitScript(text);
  sql::OnOneLine(text);
  Refusable([&] { sql::ParseStatement(text); });
}

std::string Padded(std::string_view bytes) {
  return std::string(bytes) + std::string(formats::JsonReader::kPadding, ' ');
}

// A message is rejected, never thrown on, and must leave the rows beside it as they would be without it.
Target Decoding(const std::string& frame, const std::string& good,
                const std::shared_ptr<formats::SchemaRegistry>& registry) {
  const auto message = [](const std::string& padded) {
    return formats::Message{
        std::string_view(padded).substr(0, padded.size() - formats::JsonReader::kPadding)};
  };
  const auto sample = std::make_shared<std::string>(Padded(frame + good));
  const auto found =
      formats::Infer(std::array{message(*sample)}, registry.get(), Variable("FUZZ_TARGET")).value();
  const auto format = std::make_shared<formats::MessageFormat>(formats::MessageFormat{
      .encoding = found.encoding, .epoch_digits = 3, .columns = found.columns, .registry = registry});
  std::vector<int> wanted(found.columns.children.size());
  std::iota(wanted.begin(), wanted.end(), 0);
  const std::shared_ptr decoder = formats::NewDecoder(*format, wanted, TimeZone());
  const formats::DecodedRows alone = decoder->Decode(std::array{message(*sample)});
  Require(alone.problems.empty() && !wanted.empty(), "the sample does not decode");
  return [=, kept = format](std::string_view input) {
    const std::string padded = Padded(frame + std::string(input));
    const formats::DecodedRows rows = decoder->Decode(std::array{message(padded), message(*sample)});
    for (const int column : wanted) {
      const arrow::Status valid = rows.columns[column]->ValidateFull();
      Require(valid.ok(), valid.ToString());
      Require(rows.columns[column]->Slice(1)->Equals(alone.columns[column]), "a neighbour's row has changed");
    }
    if (!registry) Refusable([&] { formats::Infer(std::array{message(padded)}, nullptr, ""); });
  };
}

// Every file holds the input.
struct OneFile final : iceberg::FileIo {
  std::string_view bytes;

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string&) override {
    return std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes));
  }
  std::shared_ptr<arrow::io::OutputStream> Create(const std::string&) override { std::abort(); }
  std::vector<iceberg::StoredFile> List(const std::string&) override { std::abort(); }
  void Discard(const std::string&) noexcept override { std::abort(); }
  void DiscardFolder(const std::string&) noexcept override { std::abort(); }
};

Target Manifests(const std::string& metadata) {
  const auto io = std::make_shared<OneFile>();
  const iceberg::Table table{
      .metadata = std::make_shared<iceberg::TableMetadata>(iceberg::TableMetadata::Parse(metadata)),
      .io = io};
  return [=](std::string_view input) {
    io->bytes = input;
    Refusable([&] { iceberg::ReadManifestList(*io, {}); });
    Refusable([&] { iceberg::ReadManifest(table, {}, iceberg::Detail::kAll); });
  };
}

// Without the check of CRCs, which would hide all that lies behind it.
void FuzzFetch(std::string_view body) try {
  Refusable([&] { kafka::ParseMetadata(body, "t"); });
  Refusable([&] { kafka::Serves(body, kafka::kFetch); });
  Refusable([&] {
    static kafka::BatchReader reader({.checks_crcs = false, .most_record_bytes = limits::kMiB});
    for (kafka::FetchedPartition& fetched : kafka::ParseFetch(body, "t").partitions) {
      const kafka::WholeBatches whole = kafka::SkimBatches(fetched.batches, {});
      fetched.batches = whole.bytes;
      reader.Start(fetched, {});
      int64_t next = 0;
      for (kafka::RecordBuffer records, copies; !reader.finished(); records.Clear(), copies.Clear()) {
        reader.Read(records, 3, SIZE_MAX);
        for (const kafka::Record& record : records.records()) {
          Require(record.offset >= std::exchange(next, record.offset + 1), "offsets go back");
          copies.Add(record);
        }
      }
      Require(reader.position().offset == whole.end.offset,
              "the next fetch would not begin where reading ends");
    }
  });
} catch (const kafka::NeedsLibrary& need) {
  Require(!need.reason.empty(), "it gives up without a reason");
}

Target ChooseTarget() {
  const std::string name = Variable("FUZZ_TARGET");
  if (name == "sql") return FuzzSql;
  if (name == "fetch") return FuzzFetch;
  const std::string sample = iceberg::NewLocalFileIo()->Read("file://" + Variable("FUZZ_SAMPLE"));
  if (name == "manifest") return Manifests(sample);
  if (name == "json") return Decoding("", sample, nullptr);
  // The schema's id stays, since each new one would cost a request.
  constexpr size_t kFrameBytes = 5;
  return Decoding(
      sample.substr(0, kFrameBytes), sample.substr(kFrameBytes),
      std::make_shared<formats::SchemaRegistry>(formats::RegistryAccess{Variable("FUZZ_REGISTRY")}));
}

}  // namespace
}  // namespace lakepipe

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto& target = *new lakepipe::Target(lakepipe::ChooseTarget());
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
