#include "formats/changes/change_decoder.h"

#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/scalar.h>

#include <numeric>
#include <set>

#include "base/arrow/status.h"
#include "base/names.h"
#include "formats/changes/key_decoder.h"
#include "formats/changes/placeholders.h"
#include "formats/values/value_types.h"

namespace lakepipe::formats {
namespace {

using ArrayPointer = std::shared_ptr<arrow::Array>;

// The envelope's first columns. Fields that metadata needs are added.
enum EnvelopeColumn { kAfter, kBefore, kOp };
// Where a value is taken from.
enum From : int8_t { kNowhere = -1, kNewRow, kOldRow, kKey };

const Strings kOpPath = {"op"};
const Strings kConnectorPath = {"source", "connector"};

ValueType Some(const ValueType& all, const std::vector<int>& columns) {
  ValueType some{ValueType::kStruct};
  for (const int column : columns) AddField(some, all.names[column], all.children[column]);
  return some;
}

void AddPath(ValueType& fields, std::span<const std::string> path, const ValueType& type) {
  if (FieldNamed(fields, path[0]) == nullptr)
    AddField(fields, path[0], path.size() == 1 ? type : ValueType{ValueType::kStruct});
  if (path.size() > 1) AddPath(*FieldNamed(fields, path[0]), path.subspan(1), type);
}

ArrayPointer FieldOf(const arrow::Array& fields, size_t index) {
  return arrow::MakeArray(fields.data()->child_data[index]);
}

std::string_view TextIn(const arrow::Array& column, int64_t row) {
  return static_cast<const arrow::BinaryArray&>(column).GetView(row);
}

// Connect's JSON converter writes this for a null that has a schema, such as a flattened delete.
bool IsWrappedTombstone(std::string_view value) {
  return value.ends_with(R"(,"payload":null})") && value.starts_with(R"({"schema":{"type":"struct",)");
}

class ChangeDecoder final : public MessageDecoder {
 public:
  ChangeDecoder(const MessageFormat& format, const std::vector<int>& wanted, const TimeZone& zone,
                DecoderFactory factory)
      : format_(format),
        changes_(*format_.changes),
        zone_(zone),
        factory_(factory),
        placeholder_(changes_.placeholder) {
    std::set<int> others(wanted.begin(), wanted.end());
    if (changes_.image != ChangeFormat::kRemoved)
      others.insert(format.required.begin(), format.required.end());
    used_ = changes_.key_columns;
    std::ranges::copy_if(others, std::back_inserter(used_),
                         [&](int column) { return !std::ranges::contains(changes_.key_columns, column); });
    if (key_count() > 0)
      keys_.emplace(changes_.key, Some(format.columns, changes_.key_columns), format.epoch_digits, zone);

    const bool needs_old_row = changes_.image != ChangeFormat::kNew;
    layout_ = LayoutFor(Some(format.columns, used_),
                        Some(format.columns, needs_old_row ? used_ : changes_.key_columns));
    std::vector<int> all(layout_.columns.children.size());
    std::iota(all.begin(), all.end(), 0);
    plain_ = factory(layout_, all, zone);
  }

  DecodedRows Decode(std::span<const Message> given) override {
    std::vector<Message> messages(given.begin(), given.end());
    for (Message& message : messages) {
      if (message.bytes && IsWrappedTombstone(*message.bytes)) message.bytes.reset();
    }
    read_ = plain_->Decode(messages);
    DecodedRows rows{arrow::ArrayVector(format_.columns.children.size()), std::move(read_.problems),
                     std::move(read_.unfamiliar)};
    if (!changes_.has_envelope && changes_.image != ChangeFormat::kRemoved)
      rows.strays = StraysAmong(std::move(read_.strays));
    rows.changes.resize(messages.size());
    for (int32_t row = 0; row < std::ssize(messages); ++row) {
      if (!messages[row].bytes) {
        rows.changes[row].op = messages[row].key ? ChangeKind::kDelete : ChangeKind::kNothing;
      } else if (!rows.problems.contains(row)) {
        changes_.has_envelope ? ReadEnvelope(row, rows) : ReadPlain(row, rows);
      }
    }
    if (changes_.has_envelope) FindKeyChanges(rows.changes);
    FillColumns(messages, rows);
    for (const ChangeFormat::Metadata& one : changes_.metadata)
      rows.metadata.push_back(one.path == kOpPath ? OpColumn(rows.changes) : At(one.path));
    if (changes_.image != ChangeFormat::kRemoved) RequireValues(rows);
    if (changes_.image != ChangeFormat::kNew) return rows;
    if (keys_ && !format_.key) RequireOwnKeys(messages, rows);
    FindUnsent(rows);
    return rows;
  }

  void Widen(const Message& message, ValueType& columns) override {
    if (!message.bytes) return;
    // It must know every column, to tell them from guesses.
    MessageFormat whole = changes_.has_envelope ? LayoutFor(format_.columns, {ValueType::kStruct}) : format_;
    whole.changes.reset();
    if (!widener_) widener_ = factory_(whole, {}, zone_);
    if (!changes_.has_envelope) return widener_->Widen(message, columns);
    whole.columns.children[kAfter] = std::move(columns);
    widener_->Widen(message, whole.columns);
    columns = std::move(whole.columns.children[kAfter]);
  }

 private:
  size_t key_count() const { return changes_.key_columns.size(); }

  MessageFormat LayoutFor(ValueType new_row, ValueType old_row) const {
    MessageFormat layout = format_;
    layout.changes.reset();
    layout.required.clear();
    if (!changes_.has_envelope) {
      layout.columns = std::move(new_row);
      // As JSON, which takes a text and a boolean alike.
      for (const char* name : {kDeletedField, kOpField})
        AddPath(layout.columns, Strings{name}, Plain(ScalarType::kJson));
      return layout;
    }
    layout.columns = {.shape = ValueType::kStruct,
                      .children = {std::move(new_row), std::move(old_row)},
                      .names = {"after", "before"}};
    layout.row_column = kAfter;
    AddPath(layout.columns, kOpPath, Plain(ScalarType::kString));
    if (changes_.image == ChangeFormat::kRemoved)
      AddPath(layout.columns, kConnectorPath, Plain(ScalarType::kString));
    for (const auto& [path, type] : changes_.metadata) AddPath(layout.columns, path, type);
    return layout;
  }

  ArrayPointer At(std::span<const std::string> path) const {
    const ValueType* type = &layout_.columns;
    ArrayPointer array;
    for (const std::string& name : path) {
      const size_t place = PlaceIn(type->names, name);
      array = array ? FieldOf(*array, place) : read_.columns[place];
      type = &type->children[place];
    }
    return array;
  }

  // A message is none for having only columns that the query does not use.
  std::map<int32_t, std::string> StraysAmong(std::map<int32_t, std::string> strays) const {
    if (used_.size() < format_.columns.children.size()) strays.clear();
    return strays;
  }

  void ReadEnvelope(int32_t row, DecodedRows& rows) const {
    const std::string_view op = TextIn(*read_.columns[kOp], row);
    if (op.size() != 1 || !std::string_view("crudtm").contains(op[0])) {
      rows.problems[row] =
          op.empty() ? "it is no change of Debezium's, since it has no op; for flattened rows, use a plain "
                       "format and a PRIMARY KEY"
                     : fmt::format("its op is '{}', and not one of c, r, u, d, t and m", Excerpt(op));
      return;
    }
    rows.changes[row].op = static_cast<ChangeKind::Op>(op[0]);
    if (rows.changes[row].gives_row() && read_.columns[kAfter]->IsNull(row))
      rows.problems[row] = fmt::format("its op is '{}', but it has no row in after", op);
  }

  void ReadPlain(int32_t row, DecodedRows& rows) const {
    const auto json_of = [&](const char* name) -> std::string {
      const arrow::Array& column = *read_.columns[PlaceIn(layout_.columns.names, name)];
      if (column.IsNull(row)) return "";
      if (column.type_id() == arrow::Type::BOOL)
        return static_cast<const arrow::BooleanArray&>(column).Value(row) ? "true" : "";
      return arrow::is_binary_like(column.type_id()) ? Lower(TextIn(column, row)) : "";
    };
    const std::string op = ReplaceAll(json_of(kOpField), "\"", "");
    const std::string deleted = json_of(kDeletedField);
    ChangeKind& change = rows.changes[row];
    change.may_be_made_up = deleted == R"("true")" || op == "d";
    change.op = change.may_be_made_up || deleted == "true" ? ChangeKind::kDelete
                : op == "c" || op == "r"                   ? static_cast<ChangeKind::Op>(op[0])
                                                           : ChangeKind::kUpdate;
  }

  void FindKeyChanges(std::vector<ChangeKind>& changes) const {
    for (size_t i = 0; i < key_count(); ++i) {
      const ArrayPointer before = FieldOf(*read_.columns[kBefore], i);
      const ArrayPointer after = FieldOf(*read_.columns[kAfter], i);
      for (int64_t row = 0; row < before->length(); ++row)
        changes[row].changes_key |= changes[row].op == ChangeKind::kUpdate && before->IsValid(row) &&
                                    after->IsValid(row) && !IsSameAt(*before, *after, row);
    }
  }

  // PostgreSQL's connector makes up the rest of a deleted row, unless the table has REPLICA IDENTITY FULL,
  // and the message does not say which.
  From SourceOf(const ChangeKind& change, bool is_key, bool may_be_made_up) const {
    const From old_row = changes_.has_envelope ? kOldRow : kNewRow;
    const bool is_removal = changes_.image == ChangeFormat::kRemoved;
    if (change.gives_row()) return is_removal && is_key && change.changes_key ? kOldRow : kNewRow;
    if (change.op != ChangeKind::kDelete || changes_.image == ChangeFormat::kNew) return kNowhere;
    return is_key || !may_be_made_up ? old_row : kNowhere;
  }

  void FillColumns(std::span<const Message> messages, DecodedRows& rows) {
    const bool is_removal = changes_.image == ChangeFormat::kRemoved;
    const ArrayPointer connectors = is_removal && changes_.has_envelope ? At(kConnectorPath) : nullptr;
    std::optional<DecodedRows> keys;
    std::set<int32_t> from_key;
    std::vector<int8_t> choices(messages.size());
    for (size_t i = 0; i < used_.size(); ++i) {
      const bool is_key = i < key_count();
      arrow::ArrayVector arrays = {
          changes_.has_envelope ? FieldOf(*read_.columns[kAfter], i) : read_.columns[i], nullptr, nullptr};
      if (changes_.has_envelope && changes_.image != ChangeFormat::kNew)
        arrays[kOldRow] = FieldOf(*read_.columns[kBefore], i);
      rows.columns[used_[i]] = arrays[kNewRow];
      // The rows of deletes are not looked at.
      if (changes_.image == ChangeFormat::kNew && !is_key) continue;
      for (int32_t row = 0; row < std::ssize(messages); ++row) {
        const ChangeKind& change = rows.changes[row];
        const bool may_be_made_up = connectors && TextIn(*connectors, row) == "postgresql";
        const From from = SourceOf(change, is_key, may_be_made_up);
        const bool is_lacking =
            from == kNowhere ? is_removal && change.op == ChangeKind::kUnknown : arrays[from]->IsNull(row);
        choices[row] = is_key && is_lacking && messages[row].key                  ? kKey
                       : from == kNowhere && changes_.image == ChangeFormat::kNew ? kNewRow
                                                                                  : from;
        if (choices[row] == kKey) from_key.insert(row);
      }
      if (is_key && !from_key.empty()) {
        if (!keys) keys = keys_->Decode(messages);
        arrays[kKey] = keys->columns[i];
      }
      rows.columns[used_[i]] = Interleave(arrays, choices);
    }
    for (const int32_t row : from_key) {
      if (keys->problems.contains(row)) {
        rows.problems.try_emplace(row, keys->problems[row]);
      } else if (is_removal) {
        rows.problems.erase(row);
      }
    }
  }

  static ArrayPointer OpColumn(const std::vector<ChangeKind>& changes) {
    arrow::StringBuilder ops(arrow::system_memory_pool());
    for (const ChangeKind& change : changes)
      Check(change.op == ChangeKind::kUnknown ? ops.AppendNull() : ops.Append(std::string(1, change.op)));
    return Unwrap(ops.Finish());
  }

  void RequireValues(DecodedRows& rows) const {
    for (const int column : format_.required) {
      const arrow::Array& values = *rows.columns[column];
      for (int32_t row = 0; values.null_count() > 0 && row < values.length(); ++row) {
        if (values.IsNull(row) && rows.changes[row].gives_row())
          rows.problems.try_emplace(
              row, fmt::format("field {}: it is NOT NULL, and the message has no value for it",
                               format_.columns.names[column]));
      }
    }
  }

  // Once the database's table has another key, rows that it tells apart would replace each other.
  void RequireOwnKeys(std::span<const Message> messages, DecodedRows& rows) {
    arrow::ArrayVector expected;
    for (const int column : changes_.key_columns) expected.push_back(rows.columns[column]);
    for (const int32_t row : keys_->FindOthers(messages, expected, !changes_.has_envelope)) {
      if (rows.changes[row].changes_key) continue;
      rows.problems.try_emplace(
          row, fmt::format("the message's key is not its row's PRIMARY KEY ({}), but has other fields or "
                           "values; change that, or debezium.types if only one of them has a schema. If no "
                           "tombstone needs the key, key.format = 'none' ignores it",
                           Join(Some(format_.columns, changes_.key_columns).names)));
    }
  }

  void FindUnsent(DecodedRows& rows) const {
    for (const int column : std::span(used_).subspan(key_count())) {
      ArrayPointer& values = rows.columns[column];
      const std::vector<int32_t> found = placeholder_.FindIn(*values);
      if (found.empty()) continue;
      std::vector<int8_t> choices(values->length());
      for (const int32_t row : found) {
        rows.unsent[row].push_back(column);
        choices[row] = 1;
      }
      if (values->type_id() != arrow::Type::STRING) continue;
      // What the query makes of it is not kept, so it should only not fail: this is short, JSON and a number.
      values = Interleave(
          {values, Unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar("0"), values->length()))}, choices);
    }
  }

  MessageFormat format_;
  const ChangeFormat& changes_;
  TimeZone zone_;
  DecoderFactory factory_;
  Placeholder placeholder_;
  std::vector<int> used_;  // The key's columns come first.
  MessageFormat layout_;
  std::unique_ptr<MessageDecoder> plain_;
  std::unique_ptr<MessageDecoder> widener_;
  std::optional<KeyDecoder> keys_;
  DecodedRows read_;  // What `plain_` has made of the messages in hand.
};

}  // namespace

std::unique_ptr<MessageDecoder> NewChangeDecoder(const MessageFormat& format, const std::vector<int>& wanted,
                                                 const TimeZone& zone, DecoderFactory new_plain_decoder) {
  return std::make_unique<ChangeDecoder>(format, wanted, zone, new_plain_decoder);
}

}  // namespace lakepipe::formats
