// A kernel together with what one look at the data settles: how to multiply rows, where
// to put the origin, and how large kernel values and their rounding errors can be.
#pragma once

#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "base/team.hpp"
#include "kernel/kernel.hpp"
#include "kernel/kernel_matrix.hpp"

namespace softmargin {

class FeatureSpace {
 public:
  // Only `rows` count. Dense ones are centred for the RBF kernel, where ‖x‖² + ‖z‖² − 2 x·z would
  // otherwise lose its digits far from zero, and with `centre_linear` for the linear kernel too.
  FeatureSpace(const Kernel& kernel, const Matrix& x, Rows rows, bool centre_linear, Team& team);

  const Kernel& kernel() const { return kernel_; }
  size_t columns() const { return columns_; }

  // Follows the share of non-zeros, whichever way they are stored.
  bool is_dense() const { return is_dense_; }
  const std::vector<double>& origin() const { return origin_; }               // if dense
  const std::vector<int32_t>& frequent_columns() const { return frequent_; }  // if not

  // Dense only. Writes x_i − origin.
  template <class Real>
  SOFTMARGIN_INLINE void expand(const Matrix& x, size_t i, Real* __restrict out) const {
    const double* origin = origin_.data();
    x.visit_row(i, [&](auto row) SOFTMARGIN_INLINE {
      if constexpr (!decltype(row)::kDense) {
        for (size_t j = 0; j < columns_; ++j) out[j] = -origin[j];
      } else if (!is_centred_) {
        std::copy_n(row.values, row.size, out);
        return;
      }
      for (size_t at = 0; at < row.size; ++at) {
        out[row.column(at)] = row.values[at] - origin[row.column(at)];
      }
    });
  }

  // The same space, for rows that `expand` has written.
  FeatureSpace for_expanded_rows() const {
    FeatureSpace space = *this;
    std::ranges::fill(space.origin_, 0);
    space.is_centred_ = false;
    return space;
  }

  // Calls f with the row x_i − origin.
  template <class F>
  void visit_row(const Matrix& x, size_t i, std::vector<double>& scratch, F f) const {
    if (!is_dense_) return x.visit_row(i, f);
    scratch.resize(columns_);
    expand(x, i, scratch.data());
    f(DenseRow<double>{scratch.data(), columns_});
  }

  // Bounds |k(x, z)| over the data.
  double largest_value() const;
  // The rounding error of k(target, source) is about ε times the two rows' factors.
  double source_error(size_t row) const { return error_scales_[row]; }
  double target_error(size_t row) const { return is_local() ? 1 : error_scales_[row]; }
  double largest_target_error() const { return largest_target_error_; }
  bool suits_single_precision() const;
  // Whether the rows lie so many kernel widths apart that near ones need their distances
  // taken directly.
  bool is_far_flung() const { return rbf_reach() > kFarFlung; }

  // Roughly, multiplications for one kernel value.
  size_t cost() const { return cost_; }
  bool is_narrow() const { return cost_ < 128; }

  // Whether tiles.hpp may serve these rows. Wider sparse ones are faster through their non-zeros.
  bool suits_tiles() const {
    return kernel_.kind == KernelKind::rbf && (columns_ <= 64 || (is_dense_ && is_narrow()));
  }
  // For when no value is computed from further away than this, as γ times a squared distance.
  void limit_reach(double reach) {
    max_reach_ = reach;
    for (double& scale : error_scales_) scale = std::min(scale, 1 + 2 * reach);
  }

  static constexpr double kFarFlung = 1e5;

 private:
  void find_origin(const Matrix& x, Rows sample);
  void find_frequent_columns(const Matrix& x, Rows sample);
  void measure_rows(const Matrix& x, Rows rows, Team& team);
  // An RBF value counts only between near rows, so the source's norm speaks for both.
  bool is_local() const { return kernel_.kind == KernelKind::rbf; }
  double error_scale_at(double norm) const;
  double rbf_reach() const {
    return kernel_.kind == KernelKind::rbf ? std::min(kernel_.gamma * largest_norm_, max_reach_)
                                           : 0;
  }

  Kernel kernel_;
  size_t columns_;
  bool is_dense_ = true, is_centred_ = false;
  size_t cost_ = 1;
  std::vector<double> origin_;
  std::vector<int32_t> frequent_;
  double largest_norm_ = 0;  // squared, from the origin
  double max_reach_ = std::numeric_limits<double>::infinity();
  std::vector<double> error_scales_;
  double largest_target_error_ = 0;
};

}  // namespace softmargin
