// From bags to a matrix. With c a column's count in a row, its value is
//
//   factor(column) · tf(c),  where tf(c) is c, 1 + ln c or 1,
//
// and then the row is scaled to the given length.
#pragma once

#include <array>
#include <cmath>

#include "base/owned_matrix.hpp"
#include "text/bags.hpp"

namespace softmargin {

enum class Frequency : int { count, logarithm, presence };
enum class Norm : int { none, l1, l2 };
enum class Precision : int { float32, float64, int64 };

struct Weighting {
  Frequency frequency = Frequency::count;
  const void* factors = nullptr;  // or all ones
  bool double_factors = true;
  Norm norm = Norm::none;
  double length = 1;
};

inline double one_plus_log(size_t count) {
  static const auto kCommon = [] {
    std::array<double, 256> values{};
    for (size_t count = 1; count < values.size(); ++count) values[count] = 1 + std::log(count);
    return values;
  }();
  return count < kCommon.size() ? kCommon[count] : 1 + std::log(count);
}

// Writes bag.columns entries. Signs that cancel leave a stored zero.
template <class Value>
void weigh_row(const Bag& bag, const Weighting& weighting, int32_t first_column, int32_t* columns,
               Value* values) {
  int64_t at = -1, count = 0;
  uint32_t previous = -1;
  for (const Occurrence occurrence : bag.occurrences()) {
    const bool is_new = std::exchange(previous, column_of(occurrence)) != column_of(occurrence);
    at += is_new;
    count = (count & (int64_t{is_new} - 1)) + 1 - 2 * (occurrence & 1);
    columns[at] = first_column + previous;
    values[at] = count;
  }

  const std::span row(values, bag.columns);
  if (weighting.frequency == Frequency::presence) std::ranges::fill(row, 1);
  if (weighting.frequency == Frequency::logarithm) {
    for (Value& value : row) value = one_plus_log(static_cast<int64_t>(value));
  }
  const auto multiply = [&](const auto* factors) {
    for (size_t k = 0; k < row.size(); ++k) row[k] *= factors[columns[k] - first_column];
  };
  if (const void* factors = weighting.factors) {
    weighting.double_factors ? multiply(static_cast<const double*>(factors))
                             : multiply(static_cast<const float*>(factors));
  }
  if (weighting.norm == Norm::none) return;
  Pack<double, 8> sums = 0;
  double sum = 0;
  for_each_span<8>(row.size(), [&]<int N>(size_t k) {
    const auto part = Pack<double, N>::load(&row[k]);
    const auto terms = weighting.norm == Norm::l1 ? abs(part) : part * part;
    if constexpr (N == 8)
      sums += terms;
    else
      sum += terms.sum();
  });
  sum += sums.sum();
  if (sum == 0) return;
  const double scale = weighting.length / (weighting.norm == Norm::l1 ? sum : std::sqrt(sum));
  for (Value& value : row) value *= scale;
}

struct WeightedBags {
  const Bags* bags;
  Weighting weighting;
};

// The parts side by side. They have the same rows, and under 2³¹ columns in all. With
// Precision::int64, the values that the matrix calls doubles are integers.
[[nodiscard]] OwnedMatrix weigh(std::span<const WeightedBags> parts, Selection selection,
                                Precision precision, const Supervision& supervision);

}  // namespace softmargin
