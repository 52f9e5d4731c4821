#include "text/bags.hpp"

#include "text/sorter.hpp"

namespace softmargin {

size_t Bags::mean_size() const {
  size_t total = 0;
  for (const Bag& bag : rows) total += bag.size;
  return total / std::max<size_t>(rows.size(), 1) + 1;
}

Buffer<double> Bags::frequencies(Selection selection, bool of_rows,
                                 const Supervision& supervision) const {
  Team team(supervision);
  // Sums of integers are exact, so the number of parts cannot change them.
  const size_t worthwhile = mean_size() * selection.size / (columns + 100'000);
  const size_t parts = std::min(team.threads(), worthwhile);
  return team.sum_ranges(
      selection.size, parts, columns, [&](size_t begin, size_t end, double* sums) {
        std::vector<uint32_t> scratch;
        for (size_t at = begin; at < end; ++at) {
          if (at % 256 == 0) team.checkpoint();
          for (const uint32_t column : rows[selection[at]].list_columns(of_rows, scratch))
            ++sums[column];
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

void Bags::renumber(const uint32_t* places, size_t count, const Supervision& supervision) {
  columns = count;
  Team team(supervision);
  team.for_ranges(rows.size(), grain_for(mean_size()), [&](size_t begin, size_t end) {
    Sorter sort;
    for (Bag& bag : std::span(rows).subspan(begin, end - begin)) {
      const std::span<Occurrence> own = bag.occurrences();
      for (Occurrence& occurrence : own) occurrence = 2 * places[column_of(occurrence)];
      sort(own, team);
      bag = Bag(own);
    }
  });
}

}  // namespace softmargin
