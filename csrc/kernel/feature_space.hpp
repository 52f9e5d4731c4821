// A kernel together with what one look at the data settles: how to multiply rows, where
// to put the origin, and how large kernel values and their rounding errors can be.
#pragma once

#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "base/team.hpp"
#include "kernel/kernel.hpp"

namespace softmargin {

class FeatureSpace {
 public:
  FeatureSpace(const Kernel& kernel, const Matrix& x, Team& team);

  const Kernel& kernel() const { return kernel_; }
  size_t columns() const { return columns_; }

  // Follows the share of non-zeros, whichever way they are stored.
  bool is_dense() const { return is_dense_; }

  // Dense only. Writes x_i − origin. The origin is the mean for the RBF and linear kernels,
  // where ‖x‖² + ‖z‖² − 2 x·z would otherwise lose its digits on data far from zero.
  template <class Real>
  SOFTMARGIN_INLINE void expand(const Matrix& x, size_t i, Real* __restrict out) const {
    const double* origin = origin_.data();
    x.visit_row(i, [&](auto row) SOFTMARGIN_INLINE {
      if constexpr (!decltype(row)::kDense) {
        for (size_t j = 0; j < columns_; ++j) out[j] = -origin[j];
      }
      for (size_t at = 0; at < row.size; ++at) {
        out[row.column(at)] = row.values[at] - origin[row.column(at)];
      }
    });
  }
  const std::vector<double>& origin() const { return origin_; }

  // Bounds |k(x, z)| over the data.
  double largest_value() const;
  // A kernel value's rounding error is about this many times the machine epsilon.
  double error_scale() const;
  bool suits_single_precision() const;

  // Multiplications for one kernel value.
  size_t cost() const { return cost_; }

 private:
  Kernel kernel_;
  size_t columns_;
  bool is_dense_ = true;
  size_t cost_ = 0;
  std::vector<double> origin_;
  double largest_norm_ = 0, mean_norm_ = 0;  // squared, from the origin
};

}  // namespace softmargin
