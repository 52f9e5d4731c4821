// The two things that a solver asks of the training rows' kernel matrix K. Computed, cached,
// tiled, linear and precomputed kernels all stand behind this interface.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/matrix.hpp"

namespace softmargin {

using Rows = std::span<const int32_t>;

// A sparse vector over the rows.
struct Terms {
  std::vector<int32_t> rows;
  std::vector<double> factors;

  void add(int32_t row, double factor) {
    if (factor == 0) return;
    rows.push_back(row);
    factors.push_back(factor);
  }

  Matrix column() const { return {.rows = rows.size(), .columns = 1, .values = factors.data()}; }
};

template <class Real>
class KernelMatrix {
 public:
  virtual ~KernelMatrix() = default;

  // out[r * stride + c] = K(rows[r], rows[c]), in a table of zeros
  virtual void block(Rows rows, Real* out, size_t stride) = 0;

  // The sums Σ_s K(targets[t], s.row) · s.factor. Neither list may repeat a row.
  virtual std::vector<double> multiply(Rows targets, const Terms& sources) = 0;

  // sums[t, m] += Σ_s K(targets[t], sources[s]) · factors[s, m]
  virtual void multiply_many(Rows targets, Rows sources, const Matrix& factors, double* sums) {
    std::vector<Terms> columns(factors.columns);
    for (size_t s = 0; s < sources.size(); ++s) {
      factors.for_each_entry(s,
                             [&](size_t m, double factor) { columns[m].add(sources[s], factor); });
    }
    for (size_t m = 0; m < columns.size(); ++m) {
      if (columns[m].rows.empty()) continue;
      const std::vector<double> column = multiply(targets, columns[m]);
      for (size_t t = 0; t < targets.size(); ++t) sums[t * columns.size() + m] += column[t];
    }
  }
};

}  // namespace softmargin
