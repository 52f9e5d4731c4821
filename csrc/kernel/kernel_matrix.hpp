// The two things that a solver asks of the training rows' kernel matrix K. Computed, cached,
// linear and precomputed kernels all stand behind this interface.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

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
};

template <class Real>
class KernelMatrix {
 public:
  virtual ~KernelMatrix() = default;

  // out[r * stride + c] = K(rows[r], rows[c])
  virtual void block(Rows rows, Real* out, size_t stride) = 0;

  // The sums Σ_s K(targets[t], s.row) · s.factor. Neither list may repeat a row.
  virtual std::vector<double> multiply(Rows targets, const Terms& sources) = 0;
};

}  // namespace softmargin
