#include "formats/json/json_decoder.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/buffer_builder.h>

#include <cstring>

#include "base/arrow/status.h"
#include "base/text.h"
#include "formats/columns/column_builder.h"
#include "formats/columns/usual_values.h"

namespace lakepipe::formats {
namespace {

std::string DescribePath(const JsonPath& path) {
  std::string text = "$";
  for (const JsonStep& step : path) {
    const auto* key = std::get_if<std::string>(&step);
    text += key != nullptr ? "." + Excerpt(*key) : fmt::format("[{}]", std::get<int64_t>(step));
  }
  return text;
}

}  // namespace

class JsonDecoder::Column : public ColumnBuilder {
 public:
  Column(JsonField field, int watched)
      : ColumnBuilder({.scalar = field.type}), field_(std::move(field)), watched_(watched) {}

  const JsonField& field() const { return field_; }
  int watched() const { return watched_; }

  void AddProblem(const std::string& problem) {
    if (!problems_) problems_ = std::make_unique<arrow::StringBuilder>(arrow::system_memory_pool());
    Check(problems_->AppendNulls(rows() - problems_->length()));
    Check(problems_->Append(problem));
    AddNull();
  }

  DecodedField FinishField() {
    auto values = Finish();
    if (problems_) {
      Check(problems_->AppendNulls(values->length() - problems_->length()));
      return {std::move(values), Unwrap(std::exchange(problems_, nullptr)->Finish())};
    }
    if (!no_problems_ || no_problems_->length() != values->length())
      no_problems_ =
          Unwrap(arrow::MakeArrayOfNull(arrow::utf8(), values->length(), arrow::system_memory_pool()));
    return {std::move(values), no_problems_};
  }

 private:
  JsonField field_;
  int watched_;
  std::unique_ptr<arrow::StringBuilder> problems_;
  std::shared_ptr<arrow::Array> no_problems_;
};

JsonDecoder::JsonDecoder(const std::vector<JsonField>& fields, const TimeZone& zone) : zone_(zone) {
  columns_.reserve(fields.size());
  for (const JsonField& field : fields) columns_.emplace_back(field, reader_.Watch(field.path));
}

JsonDecoder::~JsonDecoder() = default;

void JsonDecoder::Add(const std::optional<std::string_view>& message) {
  if (!message || !reader_.ReadPadded(*message)) [[unlikely]] {
    const std::string problem = message ? ExplainMalformed(*message, reader_.problem()) : "";
    for (Column& column : columns_) {
      !message || column.field().null_if_malformed ? column.AddNull() : column.AddProblem(problem);
    }
    return;
  }
  for (Column& column : columns_) {
    const JsonField& field = column.field();
    const JsonValue& value = reader_.value(column.watched());
    if (AddUsual(value, zone_, column)) [[likely]]
      continue;
    if (!value.absent() && Convert(value, field.type, zone_, scalar_)) {
      column.Add(scalar_);
    } else if (value.absent() || field.null_if_refused) {
      column.AddNull();
    } else {
      column.AddProblem(
          fmt::format("{} (at {})", ExplainRefusal(value, field.type, zone_), DescribePath(field.path)));
    }
  }
}

std::vector<DecodedField> JsonDecoder::Finish() {
  std::vector<DecodedField> fields;
  fields.reserve(columns_.size());
  for (Column& column : columns_) fields.push_back(column.FinishField());
  return fields;
}

}  // namespace lakepipe::formats
