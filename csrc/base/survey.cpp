#include "base/survey.hpp"

#include <cmath>
#include <vector>

#include "base/row_ops.hpp"
#include "base/team.hpp"

namespace softmargin {
namespace {

// Finds a repeated column by a bit for each, or by sorting if those would outweigh the matrix.
class DuplicateFinder {
 public:
  explicit DuplicateFinder(const Matrix& x)
      : columns_(x.columns), sorts_(x.columns / 64 > x.entries()) {}

  template <class Row>
  bool repeats(const Row row) {
    bool rising = true;
    for (size_t at = 1; at < row.size; ++at) rising &= row.columns[at - 1] < row.columns[at];
    if (rising) return false;
    if (sorts_) {
      std::vector<int64_t> sorted(row.columns, row.columns + row.size);
      std::ranges::sort(sorted);
      return std::ranges::adjacent_find(sorted) != sorted.end();
    }

    if (seen_.size() == 0) seen_ = Buffer<uint64_t>(ceil_div(columns_, 64));
    uint64_t* seen = seen_.data();
    uint64_t repeated = 0;
    for (size_t at = 0; at < row.size; ++at) {
      const uint64_t bit = uint64_t{1} << (row.column(at) % 64);
      repeated |= seen[row.column(at) / 64] & bit;
      seen[row.column(at) / 64] |= bit;
    }
    for (size_t at = 0; at < row.size; ++at) seen[row.column(at) / 64] = 0;
    return repeated != 0;
  }

 private:
  size_t columns_;
  bool sorts_;
  Buffer<uint64_t> seen_;
};

template <class Row>
bool fits(const Row& row, size_t columns) {
  using Unsigned = std::make_unsigned_t<std::remove_cvref_t<decltype(*row.columns)>>;
  Unsigned largest = 0;  // A negative index wraps round to a huge one.
  for (size_t at = 0; at < row.size; ++at) largest = std::max<Unsigned>(largest, row.columns[at]);
  return row.size == 0 || largest < columns;
}

Survey survey_rows(const Matrix& x, size_t begin, size_t end, bool seek_duplicates) {
  Survey found;
  DuplicateFinder finder(x);
  for (size_t i = begin; i < end && found.bad_index_row < 0 && found.bad_value_row < 0; ++i) {
    x.visit_row(i, [&](auto row) {
      if constexpr (decltype(row)::kDense) {
        found.nonzeros += row.size - std::count(row.values, row.values + row.size, 0);
      } else if (fits(row, x.columns)) {
        found.nonzeros += row.size + x.tail_columns;
        found.has_duplicates |= seek_duplicates && finder.repeats(row);
      } else {
        found.bad_index_row = i;
      }
      const double norm = squared_norm(x, i);
      if (!std::isfinite(norm)) found.bad_value_row = i;
      found.largest_squared_norm = std::max(found.largest_squared_norm, norm);
      found.total_squared_norm += norm;
      found.total_root_length += std::sqrt(std::sqrt(norm));
    });
  }
  return found;
}

}  // namespace

bool has_sound_indices(const Matrix& x, size_t begin, size_t end) {
  return x.visit_row(begin, [&](auto row) {
    if constexpr (decltype(row)::kDense) {
      return true;
    } else {
      row.size = x.ends[end - 1] - x.begins[begin];
      return fits(row, x.columns);
    }
  });
}

Survey survey(const Matrix& x, bool seek_duplicates, const Supervision& supervision) {
  Team team(supervision);
  const size_t grain = std::max(grain_for(x.mean_row_size()), x.columns / 16 / x.mean_row_size());
  std::vector<Survey> parts(ceil_div(x.rows, grain));
  team.for_ranges(x.rows, grain, [&](size_t begin, size_t end) {
    parts[begin / grain] = survey_rows(x, begin, end, seek_duplicates);
  });

  Survey total;
  for (const Survey& part : parts) {
    if (part.bad_index_row >= 0 || part.bad_value_row >= 0) return part;
    total.has_duplicates |= part.has_duplicates;
    total.nonzeros += part.nonzeros;
    total.largest_squared_norm = std::max(total.largest_squared_norm, part.largest_squared_norm);
    total.total_squared_norm += part.total_squared_norm;
    total.total_root_length += part.total_root_length;
  }
  return total;
}

}  // namespace softmargin
