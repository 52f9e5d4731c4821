// Kernel values between any rows and a chosen few hundred, which lie along the vectors.
// Only the chosen rows are repacked. The others are read in place, in any format.
#pragma once

#include "base/tile.hpp"
#include "kernel/feature_space.hpp"
#include "kernel/inverted_index.hpp"

namespace softmargin {

template <class Real>
class Panel {
 public:
  // use(first, count, values): values[r * stride() + c] is the kernel value of
  // rows[first + r] and chosen row c. The padding after the chosen rows is finite.
  using Use = std::function<void(size_t, size_t, const Real*)>;

  explicit Panel(const FeatureSpace& space)
      : space_(space), index_(space.is_dense() ? 0 : space.columns()) {}

  void choose(const Matrix& x, std::span<const int32_t> rows);
  size_t stride() const { return stride_; }

  // May run on several threads at once.
  void evaluate(const Matrix& x, std::span<const int32_t> rows, const Use& use) const;

  // How many rows make a task.
  size_t grain() const { return round_up(grain_for(stride_ * space_.cost() / 32), batch_size()); }

 private:
  static constexpr size_t kWidth = kTileColumns<Real>;

  // Wide rows come in larger batches, since each batch reads the whole panel.
  size_t batch_size() const { return space_.is_dense() && space_.columns() > 128 ? 48 : 8; }

  void multiply_dense(const Real* rows, size_t count, Real* products) const;
  void apply_kernel(Real norm, Real* values) const;

  const FeatureSpace& space_;
  size_t stride_ = 0;
  Buffer<Real> strips_;  // each is columns × kWidth
  InvertedIndex<Real> index_;
  Buffer<Real> norms_;
};

}  // namespace softmargin
