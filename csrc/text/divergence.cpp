#include "text/divergence.hpp"

#include <cmath>

namespace softmargin {

// With r_c = n_c / (a π_c) and t = Σ n + a, the divergence is
//
//   (a / t) Σ_c π_c (1 + r_c) ln(1 + r_c) + ln(a / t),
//
// to which the classes that lack the column add nothing.
Buffer<double> divergences(const Bags& bags, const Matrix& members, double smoothing,
                           const Supervision& supervision) {
  Team team(supervision);
  const auto add_classes = [&](size_t begin, size_t end, double* sums) {
    Buffer<uint32_t> counts(bags.columns), seen(bags.columns + 1);
    std::vector<uint32_t> scratch;
    for (size_t c = begin; c < end; ++c) {
      size_t distinct = 0;
      members.for_each_entry(c, [&](size_t row, auto) {
        team.checkpoint();
        for (const uint32_t column : bags.rows[row].list_columns(true, scratch)) {
          seen[distinct] = column;
          distinct += counts[column]++ == 0;
        }
      });
      const double share = static_cast<double>(members.row_size(c)) / members.entries();
      const auto term = [&](double count) {
        return (share + count / smoothing) * std::log1p(count / (smoothing * share));
      };
      const double lone_term = term(1);
      for (const uint32_t column : std::span(seen.data(), distinct)) {
        const uint32_t count = std::exchange(counts[column], 0);
        sums[2 * column] += count;
        sums[2 * column + 1] += count == 1 ? lone_term : term(count);
      }
    }
  };
  const size_t parts = bags.mean_size() * members.entries() > 200'000 ? 2 : 1;
  const Buffer<double> sums = team.sum_ranges(members.rows, parts, 2 * bags.columns, add_classes);

  Buffer<double> result(bags.columns);
  team.for_ranges(bags.columns, 1 << 16, [&](size_t begin, size_t end) {
    for (size_t column = begin; column < end; ++column) {
      const double shrinkage = smoothing / (sums[2 * column] + smoothing);
      result[column] = std::max(shrinkage * sums[2 * column + 1] + std::log(shrinkage), 0.0);
    }
  });
  return result;
}

}  // namespace softmargin
