#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace lakepipe::iceberg {

// A set of rows of one data file, by their positions from 0. Several threads may read it.
class Positions {
 public:
  Positions();
  Positions(const Positions& other);
  Positions& operator=(const Positions& other);
  ~Positions();

  // In Roaring's portable 64-bit form. Throws kCorrupt.
  static Positions Parse(std::string_view bytes);
  std::string Serialize() const;

  // False if it was there already.
  bool Add(int64_t position);
  Positions& operator|=(const Positions& other);
  Positions& operator-=(const Positions& other);
  // All from 0 up to `count`.
  static Positions UpTo(int64_t count);

  bool contains(int64_t position) const;
  bool Includes(const Positions& other) const;
  // How many are smaller.
  int64_t Before(int64_t position) const;

  int64_t size() const;
  bool empty() const { return size() == 0; }
  // Those from `begin` up to `end`, in order.
  std::vector<int64_t> Within(int64_t begin, int64_t end) const;

 private:
  struct Bitmap;
  std::unique_ptr<Bitmap> bitmap_;
};

}  // namespace lakepipe::iceberg
