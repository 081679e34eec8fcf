#include "iceberg/io/positions.h"

#include <roaring/roaring64.h>

#include "base/error.h"
#include "base/handle.h"

namespace lakepipe::iceberg {

using namespace roaring::api;

struct Positions::Bitmap {
  Handle<roaring64_bitmap_t, roaring64_bitmap_free> set;
};

Positions::Positions() : bitmap_(new Bitmap{.set{roaring64_bitmap_create()}}) {}
Positions::Positions(const Positions& other) : Positions() { *this |= other; }
Positions::~Positions() = default;

Positions& Positions::operator=(const Positions& other) {
  if (this != &other) bitmap_->set.reset(roaring64_bitmap_copy(other.bitmap_->set.get()));
  return *this;
}

Positions Positions::Parse(std::string_view bytes) {
  Positions positions;
  auto& set = positions.bitmap_->set;
  set.reset(roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size()));
  const char* reason = nullptr;
  if (!set || !roaring64_bitmap_internal_validate(set.get(), &reason))
    throw Error(kCorrupt, "its bitmap is damaged");
  return positions;
}

std::string Positions::Serialize() const {
  const Positions compact = *this;
  roaring64_bitmap_t* set = compact.bitmap_->set.get();
  roaring64_bitmap_run_optimize(set);
  std::string bytes(roaring64_bitmap_portable_size_in_bytes(set), '\0');
  roaring64_bitmap_portable_serialize(set, bytes.data());
  return bytes;
}

bool Positions::Add(int64_t position) { return roaring64_bitmap_add_checked(bitmap_->set.get(), position); }

Positions& Positions::operator|=(const Positions& other) {
  roaring64_bitmap_or_inplace(bitmap_->set.get(), other.bitmap_->set.get());
  return *this;
}

Positions& Positions::operator-=(const Positions& other) {
  roaring64_bitmap_andnot_inplace(bitmap_->set.get(), other.bitmap_->set.get());
  return *this;
}

Positions Positions::UpTo(int64_t count) {
  Positions all;
  roaring64_bitmap_add_range(all.bitmap_->set.get(), 0, count);
  return all;
}

bool Positions::contains(int64_t position) const {
  return roaring64_bitmap_contains(bitmap_->set.get(), position);
}

bool Positions::Includes(const Positions& other) const {
  return roaring64_bitmap_is_subset(other.bitmap_->set.get(), bitmap_->set.get());
}

int64_t Positions::Before(int64_t position) const {
  return static_cast<int64_t>(roaring64_bitmap_range_cardinality(bitmap_->set.get(), 0, position));
}

int64_t Positions::size() const {
  return static_cast<int64_t>(roaring64_bitmap_get_cardinality(bitmap_->set.get()));
}

std::vector<int64_t> Positions::Within(int64_t begin, int64_t end) const {
  const roaring64_bitmap_t* set = bitmap_->set.get();
  std::vector<int64_t> found(roaring64_bitmap_range_cardinality(set, begin, end));
  if (found.empty()) return found;
  const Handle<roaring64_iterator_t, roaring64_iterator_free> iterator(roaring64_iterator_create(set));
  roaring64_iterator_move_equalorlarger(iterator.get(), begin);
  roaring64_iterator_read(iterator.get(), reinterpret_cast<uint64_t*>(found.data()), found.size());
  return found;
}

}  // namespace lakepipe::iceberg
