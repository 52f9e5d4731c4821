// The rows that a sweep visits together, against weights that lie features × width.
//
// All of a bundle's rows are scored first, and all are added to the weights last. In between, row r
// learns of an earlier row's step from their inner product:
//
//   x_r · (W + x_s Δβ_sᵀ) = x_r · W + (x_r · x_s) Δβ_s.
//
// So the steps are exactly those of one row at a time, but a weight is fetched once for the bundle.
#pragma once

#include "base/buffer.hpp"
#include "base/row_ops.hpp"

namespace softmargin {

// Sparse rows have few weights in common, so each goes alone.
template <class Loss>
class LoneRow {
  using Real = typename Loss::Real;

 public:
  static constexpr size_t kRows = 1;

  explicit LoneRow(const Matrix& x) : x_(x) {}

  SOFTMARGIN_INLINE void take(size_t, size_t row) { row_ = row; }
  Real overlap(size_t, size_t) const { return 0; }

  SOFTMARGIN_INLINE void score(const Real* weights, size_t width, Real* scores) const {
    multiply_row<Loss::kWidest, Loss::kGroup>(x_, row_, weights, width, scores);
  }

  SOFTMARGIN_INLINE void add(const Real* factors, size_t width, Real* weights) const {
    add_row<Loss::kGroup>(x_, row_, factors, width, weights);
  }

 private:
  const Matrix& x_;
  size_t row_ = 0;
};

// Scores and factors lie kRows × width.
template <class Loss>
class DenseBundle {
  using Real = typename Loss::Real;
  // Two registers for each row leave room for the operands.
  static constexpr int kSpan = std::min(Loss::kGroup, 2 * kPerRegister<Real>);
  using Span = Pack<Real, kSpan>;

 public:
  static constexpr size_t kRows = 4;

  explicit DenseBundle(const Matrix& x) : x_(x), size_(x.columns), values_(kRows * size_) {}

  SOFTMARGIN_INLINE void take(size_t r, size_t row) {
    x_.visit_row(row, [&](auto own) { std::copy_n(own.values, size_, &values_[r * size_]); });
  }

  Real overlap(size_t r, size_t s) const {
    return contiguous_dot<Real>(&values_[r * size_], &values_[s * size_], size_);
  }

  void score(const Real* weights, size_t width, Real* scores) const {
    const Real* values = values_.data();
    for (size_t k = 0, size = size_; k < width; k += kSpan) {
      Span sums[kRows];
      for (Span& sum : sums) sum = 0;
      for (size_t j = 0; j < size; ++j) {
        const Span own = Span::load(weights + j * width + k);
#pragma GCC unroll 4
        for (size_t r = 0; r < kRows; ++r) sums[r] += values[r * size + j] * own;
      }
#pragma GCC unroll 4
      for (size_t r = 0; r < kRows; ++r) sums[r].store(scores + r * width + k);
    }
  }

  void add(const Real* factors, size_t width, Real* weights) const {
    const Real* values = values_.data();
    for (size_t k = 0, size = size_; k < width; k += kSpan) {
      Span steps[kRows], sizes = 0;
#pragma GCC unroll 4
      for (size_t r = 0; r < kRows; ++r)
        sizes += abs(steps[r] = Span::load(factors + r * width + k));
      if (!sizes.any_nonzero()) continue;
      for (size_t j = 0; j < size; ++j) {
        Span own = Span::load(weights + j * width + k);
#pragma GCC unroll 4
        for (size_t r = 0; r < kRows; ++r) own += values[r * size + j] * steps[r];
        own.store(weights + j * width + k);
      }
    }
  }

 private:
  const Matrix& x_;
  size_t size_;
  Buffer<Real> values_;
};

}  // namespace softmargin
