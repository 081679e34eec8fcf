#include "iceberg/encode/shredder.h"

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include <numeric>

#include "base/error.h"

namespace lakepipe::iceberg {
namespace {

// Without a branch for each value, since nulls come at random.
void DropNulls(const arrow::ArrayData& values, uint16_t level, Slots& slots) {
  if (values.type->id() == arrow::Type::NA) {
    for (const int32_t place : slots.places) slots.definitions[place] = level;
    slots.places.clear();
    slots.indexes.clear();
  }
  if (!values.MayHaveNulls()) return;
  const uint8_t* validity = values.buffers[0]->data();
  size_t kept = 0;
  for (size_t i = 0; i < slots.indexes.size(); ++i) {
    const int32_t place = slots.places[kept] = slots.places[i];
    const int32_t index = slots.indexes[kept] = slots.indexes[i];
    const size_t is_valid = arrow::bit_util::GetBit(validity, values.offset + index) ? 1 : 0;
    slots.definitions[place] = level | -is_valid;
    kept += is_valid;
  }
  slots.places.resize(kept);
  slots.indexes.resize(kept);
}

// Gives each element a slot. `empty` is an empty list's definition level, and `next` a later element's
// repetition level.
void ExpandLists(const int32_t* offsets, uint16_t empty, uint16_t next, const Slots& lists, Slots& elements) {
  size_t present = 0;
  size_t count = lists.definitions.size();
  for (const int32_t index : lists.indexes) {
    const int32_t length = offsets[index + 1] - offsets[index];
    present += length;
    count += std::max(length - 1, 0);
  }
  elements.definitions.assign(count, Slots::kPresent);
  elements.repetitions.assign(count, next);
  elements.places.resize(present);
  elements.indexes.resize(present);
  auto list = lists.indexes.begin();
  int32_t place = 0;
  size_t element = 0;
  for (size_t slot = 0; slot < lists.definitions.size(); ++slot) {
    elements.repetitions[place] = lists.repetitions.empty() ? 0 : lists.repetitions[slot];
    const int32_t* bounds = lists.definitions[slot] == Slots::kPresent ? offsets + *list++ : nullptr;
    if (bounds == nullptr || bounds[0] == bounds[1]) {
      elements.definitions[place++] = std::min(lists.definitions[slot], empty);
      continue;
    }
    for (int32_t index = bounds[0]; index < bounds[1]; ++index, ++element) {
      elements.places[element] = place++;
      elements.indexes[element] = index;
    }
  }
}

}  // namespace

void Shredder::Shred(const arrow::Field& field, const arrow::ArrayData& values, const int32_t* picks,
                     std::span<const int32_t> rows, const TakeLeaf& take) {
  Slots& slots = slots_[0];
  slots.definitions.assign(rows.size(), Slots::kPresent);
  slots.places.resize(rows.size());
  std::iota(slots.places.begin(), slots.places.end(), 0);
  slots.indexes.assign(rows.begin(), rows.end());
  if (picks != nullptr) {
    for (int32_t& index : slots.indexes) index = picks[index];
  }
  Visit(field, values, 0, {}, take);
}

void Shredder::Visit(const arrow::Field& field, const arrow::ArrayData& values, size_t depth, Levels levels,
                     const TakeLeaf& take) {
  Slots& slots = slots_[depth];
  const size_t present = slots.indexes.size();
  DropNulls(values, levels.definition, slots);
  if (field.nullable()) {
    ++levels.definition;
  } else if (slots.indexes.size() < present) {
    throw Error(kBadValue, "NULL in the required field {}", field.name());
  }
  const arrow::DataType& type = *field.type();
  if (type.num_fields() == 0) return take(values, slots);
  if (slots_.size() == depth + 1) slots_.emplace_back();
  if (type.id() != arrow::Type::STRUCT) {
    ExpandLists(values.GetValues<int32_t>(1), levels.definition++, ++levels.repetition, slots,
                slots_[depth + 1]);
    return Visit(*type.field(0), *values.child_data[0], depth + 1, levels, take);
  }
  for (int32_t& index : slots.indexes) index += static_cast<int32_t>(values.offset);
  for (int child = 0; child < type.num_fields(); ++child) {
    slots_[depth + 1] = slots;
    Visit(*type.field(child), *values.child_data[child], depth + 1, levels, take);
  }
}

}  // namespace lakepipe::iceberg
