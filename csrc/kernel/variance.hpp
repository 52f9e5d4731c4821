#pragma once

#include <numeric>

#include "base/matrix.hpp"

namespace softmargin {

// The variance of all of x's entries, each row counted `weights[i]` times. It is summed
// about the mean, so that it survives data far from zero.
inline double entry_variance(const Matrix& x, const double* weights) {
  const auto mean_of = [&](auto f) {
    double total = 0;
    for (size_t i = 0; i < x.rows; ++i) {
      double sums[8] = {(x.columns - x.row_size(i)) * f(0.0)};
      x.visit_row(i, [&](auto row) {
        size_t at = 0;
        for (; at + 8 <= row.size; at += 8) {
          for (size_t lane = 0; lane < 8; ++lane) sums[lane] += f(row.values[at + lane]);
        }
        for (; at < row.size; ++at) sums[0] += f(row.values[at]);
      });
      total += weights[i] * std::accumulate(sums, sums + 8, 0.0);
    }
    return total / std::accumulate(weights, weights + x.rows, 0.0) / x.columns;
  };
  const double mean = mean_of([](double value) { return value; });
  return mean_of([&](double value) { return (value - mean) * (value - mean); });
}

}  // namespace softmargin
