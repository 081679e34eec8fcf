#include "formats/json_decoder.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/buffer_builder.h>

#include <cstring>

#include "base/arrow_status.h"
#include "base/text.h"

namespace lakepipe::formats {
namespace {

std::shared_ptr<arrow::DataType> ArrowType(const ScalarType& type) {
  switch (type.kind) {
    case ScalarType::kBoolean: return arrow::boolean();
    case ScalarType::kInteger:
      return type.precision == 8    ? arrow::int8()
             : type.precision == 16 ? arrow::int16()
             : type.precision == 32 ? arrow::int32()
                                    : arrow::int64();
    case ScalarType::kFloat: return arrow::float32();
    case ScalarType::kDouble: return arrow::float64();
    case ScalarType::kDecimal: return arrow::decimal128(type.precision, type.scale);
    case ScalarType::kDate: return arrow::date32();
    case ScalarType::kTimestamp:
    case ScalarType::kTimestampNtz: return arrow::timestamp(arrow::TimeUnit::MICRO);
    default: return arrow::utf8();
  }
}

std::string DescribePath(const JsonPath& path) {
  std::string text = "$";
  for (const JsonStep& step : path) {
    const auto* key = std::get_if<std::string>(&step);
    text += key != nullptr ? "." + Excerpt(*key) : fmt::format("[{}]", std::get<int64_t>(step));
  }
  return text;
}

}  // namespace

// Fills Arrow's buffers directly: its builders would cost a virtual call for each value.
class JsonDecoder::Column {
 public:
  Column(JsonField field, int watched)
      : field_(std::move(field)),
        watched_(watched),
        type_(ArrowType(field_.type)),
        is_text_(field_.type.kind <= ScalarType::kString),
        width_(is_text_ ? 4 : type_->byte_width()) {}

  const JsonField& field() const { return field_; }
  int watched() const { return watched_; }

  void Start(int64_t rows) {
    validity_ = Unwrap(arrow::AllocateBuffer(rows / 8 + 8, Pool()));
    std::memset(validity_->mutable_data(), 0xFF, validity_->size());
    // Every integer is stored as 16 bytes, and the next overwrites the excess.
    values_ = Unwrap(arrow::AllocateBuffer((rows + 1) * std::max(width_, 1) + 16, Pool()));
    data_ = values_->mutable_data();
    std::memset(data_, 0, values_->size());
    row_ = nulls_ = 0;
    Check(text_.Reserve(last_text_bytes_ + last_text_bytes_ / 8));
  }

  void AddText(std::string_view text) {
    if (text_.length() + std::ssize(text) > text_.capacity()) Check(text_.Reserve(std::ssize(text)));
    if (!text.empty()) text_.UnsafeAppend(text.data(), std::ssize(text));
    EndRow();
  }

  void Add(const Scalar& scalar) {
    switch (field_.type.kind) {
      case ScalarType::kJson:
      case ScalarType::kString: return AddText(scalar.text);
      case ScalarType::kBoolean: arrow::bit_util::SetBitTo(data_, row_, scalar.integer != 0); break;
      case ScalarType::kFloat: Put(row_, static_cast<float>(scalar.real)); break;
      case ScalarType::kDouble: Put(row_, scalar.real); break;
      default: Put(row_, scalar.integer);
    }
    EndRow();
  }

  void AddNull() {
    arrow::bit_util::ClearBit(validity_->mutable_data(), row_);
    ++nulls_;
    EndRow();
  }

  void AddProblem(const std::string& problem) {
    if (!problems_) problems_ = std::make_unique<arrow::StringBuilder>(Pool());
    Check(problems_->AppendNulls(row_ - problems_->length()));
    Check(problems_->Append(problem));
    AddNull();
  }

  DecodedField Finish() {
    arrow::BufferVector buffers = {nulls_ > 0 ? validity_ : nullptr, values_};
    last_text_bytes_ = text_.length();
    if (is_text_) buffers.push_back(Unwrap(text_.Finish(/*shrink_to_fit=*/false)));
    auto values = arrow::MakeArray(arrow::ArrayData::Make(type_, row_, std::move(buffers), nulls_));
    if (problems_) {
      Check(problems_->AppendNulls(row_ - problems_->length()));
      return {std::move(values), Unwrap(std::exchange(problems_, nullptr)->Finish())};
    }
    if (!no_problems_ || no_problems_->length() != row_)
      no_problems_ = Unwrap(arrow::MakeArrayOfNull(arrow::utf8(), row_, Pool()));
    return {std::move(values), no_problems_};
  }

 private:
  static arrow::MemoryPool* Pool() { return arrow::system_memory_pool(); }

  template <typename T>
  void Put(int64_t index, T value) {
    std::memcpy(data_ + index * width_, &value, sizeof value);
  }

  void EndRow() {
    ++row_;
    if (is_text_) Put(row_, static_cast<int32_t>(text_.length()));
  }

  JsonField field_;
  int watched_;
  std::shared_ptr<arrow::DataType> type_;
  bool is_text_;
  int width_;
  int64_t row_ = 0;
  int64_t nulls_ = 0;
  int64_t last_text_bytes_ = 0;
  std::shared_ptr<arrow::Buffer> validity_;
  std::shared_ptr<arrow::Buffer> values_;
  uint8_t* data_ = nullptr;
  arrow::BufferBuilder text_{Pool()};
  std::unique_ptr<arrow::StringBuilder> problems_;
  std::shared_ptr<arrow::Array> no_problems_;
};

JsonDecoder::JsonDecoder(const std::vector<JsonField>& fields, const TimeZone& zone) : zone_(zone) {
  columns_.reserve(fields.size());
  for (const JsonField& field : fields) columns_.emplace_back(field, reader_.Watch(field.path));
}

JsonDecoder::~JsonDecoder() = default;

void JsonDecoder::Start(int64_t rows) {
  for (Column& column : columns_) column.Start(rows);
}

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
    if (value.kind == JsonValue::kString && field.type.kind == ScalarType::kString) {
      column.AddText(value.text);
    } else if (!value.absent() && Convert(value, field.type, zone_, scalar_)) {
      column.Add(scalar_);
    } else if (value.absent() || field.null_if_refused) {
      column.AddNull();
    } else {
      column.AddProblem(
          fmt::format("{} (at {})", ExplainRefusal(value, field.type), DescribePath(field.path)));
    }
  }
}

std::vector<DecodedField> JsonDecoder::Finish() {
  std::vector<DecodedField> fields;
  fields.reserve(columns_.size());
  for (Column& column : columns_) fields.push_back(column.Finish());
  return fields;
}

}  // namespace lakepipe::formats
