// Documents as bags of columns, before any weighting.
#pragma once

#include <span>
#include <vector>

#include "base/team.hpp"
#include "text/arena.hpp"

namespace softmargin {

// One occurrence of a term: twice its column, plus one if hashing made it negative.
using Occurrence = uint32_t;
inline uint32_t column_of(Occurrence occurrence) { return occurrence >> 1; }

// In rising order, with repeats.
struct Bag {
  Occurrence* first = nullptr;
  size_t size = 0;
  size_t columns = 0;  // distinct ones

  Bag() = default;
  explicit Bag(std::span<Occurrence> sorted) : first(sorted.data()), size(sorted.size()) {
    uint32_t changes = size > 0;
    for (size_t at = 1; at < size; ++at) changes += (first[at] ^ first[at - 1]) > 1;
    columns = changes;
  }

  std::span<Occurrence> occurrences() const { return {first, size}; }

  std::span<uint32_t> list_columns(bool distinct, std::vector<uint32_t>& scratch) const {
    scratch.resize(std::max(scratch.size(), (distinct ? columns : size) + 1));
    uint32_t *next = scratch.data(), previous = -1;
    for (const Occurrence occurrence : occurrences()) {
      *next = column_of(occurrence);
      next += !distinct | (std::exchange(previous, *next) != column_of(occurrence));
    }
    return {scratch.data(), next};
  }
};

// Some rows, or without a list the first `size`.
struct Selection {
  const int64_t* listed = nullptr;
  size_t size = 0;

  size_t operator[](size_t at) const { return listed ? listed[at] : at; }
};

struct Bags {
  std::vector<Bag> rows;
  size_t columns = 0;
  std::vector<Arena<Occurrence>> memory;

  size_t mean_size() const;

  // For each column, the number of its occurrences, or of the rows that have it.
  [[nodiscard]] Buffer<double> frequencies(Selection selection, bool of_rows,
                                           const Supervision& supervision) const;

  // Drops the other columns, and closes the gaps.
  void keep(const bool* is_kept, const Supervision& supervision);

  // Moves each column to its place among `count` new ones. Several may share a place.
  void renumber(const uint32_t* places, size_t count, const Supervision& supervision);
};

}  // namespace softmargin
