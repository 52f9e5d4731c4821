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
      : space_(space), index_(space.is_dense() ? 0 : space.columns(), space.frequent_columns()) {}

  void choose(const Matrix& x, std::span<const int32_t> rows, Team& team);
  size_t stride() const { return stride_; }

  // May run on several threads at once.
  void evaluate(const Matrix& x, std::span<const int32_t> rows, const Use& use) const;

  // Calls f(position, values) for each of the rows, on the team's threads.
  template <class F>
  void for_each_row(const Matrix& x, std::span<const int32_t> rows, Team& team, F f) const {
    const size_t grain = round_up(grain_for(stride_ * space_.cost() / 32), batch_size());
    team.for_ranges(rows.size(), grain, [&](size_t begin, size_t end) {
      evaluate(x, rows.subspan(begin, end - begin),
               [&](size_t first, size_t count, const Real* values) {
                 for (size_t r = 0; r < count; ++r) f(begin + first + r, values + r * stride_);
               });
    });
  }

  // Calls f(first, size) for even pieces of a list of rows, each small enough to be chosen.
  template <class F>
  static void for_each_chunk(size_t rows, F f) {
    if (rows == 0) return;
    const size_t size = round_up(ceil_div(rows, ceil_div(rows, 624)), kWidth);
    for (size_t first = 0; first < rows; first += size) f(first, std::min(size, rows - first));
  }

 private:
  static constexpr size_t kWidth = kTileColumns<Real>;

  // Wide and sparse rows come in larger batches, since each batch reads the whole panel.
  size_t batch_size() const { return !space_.is_dense() ? 32 : space_.columns() > 128 ? 48 : 8; }
  size_t padded_columns() const { return round_up(space_.columns(), kPerRegister<Real>); }
  // Writes a dense row, padded, and returns its squared norm.
  Real expand(const Matrix& x, size_t i, Real* row) const;

  // Meanwhile fetches the `coming` rows of x, so that reading overlaps with arithmetic.
  void multiply_dense(const Real* rows, size_t count, Real* products, const Matrix& x,
                      Rows coming) const;
  void apply_kernel(Real norm, Real* values) const;
  void apply_rbf_with_care(const Matrix& x, size_t i, Real norm, Real* values,
                           Buffer<double>& zeros) const;

  const FeatureSpace& space_;
  Matrix chosen_from_;
  std::vector<int32_t> chosen_;
  size_t stride_ = 0;
  Buffer<Real> strips_;  // each is columns × kWidth
  InvertedIndex<Real> index_;
  Buffer<Real> norms_;
};

}  // namespace softmargin
