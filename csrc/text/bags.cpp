#include "text/bags.hpp"

namespace softmargin {

size_t Bags::mean_size() const {
  size_t total = 0;
  for (const Bag& bag : rows) total += bag.size;
  return total / std::max<size_t>(rows.size(), 1) + 1;
}

Buffer<double> Bags::frequencies(bool of_rows, const Supervision& supervision) const {
  Team team(supervision);
  // Sums of integers are exact, so the number of parts cannot change them.
  const size_t worthwhile = mean_size() * rows.size() / (4 * columns + 100'000);
  const size_t parts = std::min(team.threads(), worthwhile);
  return team.sum_ranges(rows.size(), parts, columns, [&](size_t begin, size_t end, double* sums) {
    std::vector<uint32_t> counted;
    for (size_t row = begin; row < end; ++row) {
      if (row % 256 == 0) team.checkpoint();
      const Bag& bag = rows[row];
      counted.resize(std::max(counted.size(), (of_rows ? bag.columns : bag.size) + 1));
      uint32_t *next = counted.data(), previous = -1;
      for (const Occurrence occurrence : bag.occurrences()) {
        *next = column_of(occurrence);
        next += !of_rows | (std::exchange(previous, *next) != column_of(occurrence));
      }
      for (const uint32_t column : std::span(counted.data(), next)) ++sums[column];
    }
  });
}

void Bags::keep(const bool* is_kept, const Supervision& supervision) {
  constexpr Occurrence kDropped = -1;
  Buffer<Occurrence> renumbered(columns);
  size_t kept = 0;
  for (size_t column = 0; column < columns; ++column) {
    renumbered[column] = is_kept[column] ? 2 * kept : kDropped;
    kept += is_kept[column];
  }
  columns = kept;
  Team(supervision).for_ranges(rows.size(), grain_for(mean_size()), [&](size_t begin, size_t end) {
    for (Bag& bag : std::span(&rows[begin], end - begin)) {
      Occurrence* next = bag.first;
      for (const Occurrence occurrence : bag.occurrences()) {
        *next = renumbered[column_of(occurrence)];
        next += *next != kDropped;
      }
      bag = Bag({bag.first, next});
    }
  });
}

}  // namespace softmargin
