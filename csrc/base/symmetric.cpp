#include "base/symmetric.hpp"

#include <cmath>
#include <vector>

#include "base/row_ops.hpp"

namespace softmargin {
namespace {

constexpr size_t kColumns = kTileColumns<double>;

void subtract_multiple(const double* source, double factor, size_t size, double* target) {
  add_scaled(DenseRow<double>{source, size}, Pack<double, 1>(-factor), target, 1);
}

// sum += Σ_k left_k right_kᵀ over `depth` rows, for the tiles that touch the upper
// triangle. All three matrices have rows `stride` apart and `order`, padded, columns.
void add_outer_products(const double* left, const double* right, size_t depth, size_t order,
                        size_t stride, double* sum) {
  for (size_t column = 0; column < order; column += kColumns) {
    for (size_t row = 0; row < std::min(order, column + kColumns); row += kTileRows) {
      multiply_tile<double>({left + row, 1, stride}, right + column, stride, depth,
                            [&](int r, const auto& sums) SOFTMARGIN_INLINE {
                              sums.add_to(sum + (row + r) * stride + column);
                            });
    }
  }
}

}  // namespace

Buffer<double> sum_squares(size_t count, size_t order, Team& team,
                           const std::function<void(size_t, size_t, double*)>& fill) {
  constexpr size_t kDepth = 96;
  const size_t stride = padded_order(order), size = stride * stride;
  const size_t max_parts = std::clamp<size_t>((size_t{1} << 21) / size, 2, 8);
  return team.sum_ranges(
      count, std::min(count / 256, max_parts), size, [&](size_t begin, size_t end, double* sum) {
        Buffer<double> vectors(std::min(kDepth, end - begin) * stride);
        for (; begin < end; begin += kDepth) {
          team.checkpoint();
          const size_t depth = std::min(kDepth, end - begin);
          fill(begin, depth, vectors.data());
          add_outer_products(vectors.data(), vectors.data(), depth, order, stride, sum);
        }
      });
}

Cholesky::Cholesky(size_t order)
    : order_(order), stride_(padded_order(order)), matrix_(stride_ * stride_) {}

void Cholesky::factorise(Team& team) {
  constexpr size_t kPanel = 48;
  static_assert(kPanel % kColumns == 0 && kPanel % kTileRows == 0);
  auto& a = *this;

  std::vector<double> floors(order_);
  for (size_t i = 0; i < order_; ++i) {
    floors[i] = 1e-14 * a(i, i);
    a(i, i) += floors[i];
  }
  Buffer<double> negated(std::min(kPanel, order_) * stride_);
  for (size_t first = 0; first < order_; first += kPanel) {
    team.checkpoint();
    const size_t last = std::min(order_, first + kPanel);
    for (size_t i = first; i < last; ++i) {
      for (size_t k = first; k < i; ++k) subtract_multiple(&a(k, i), a(k, i), order_ - i, &a(i, i));
      const double pivot = std::sqrt(std::max(a(i, i), floors[i]));
      a(i, i) = pivot;
      for (size_t j = i + 1; j < order_; ++j) {
        a(i, j) /= pivot;
        negated[(i - first) * stride_ + j] = -a(i, j);
      }
    }
    if (last == order_) break;
    add_outer_products(&negated[last], &a(first, last), kPanel, order_ - last, stride_,
                       &a(last, last));
  }
}

void Cholesky::solve_lower(double* vector) const {
  for (size_t i = 0; i < order_; ++i) {
    const double* row = &matrix_[i * stride_ + i];
    vector[i] /= row[0];
    subtract_multiple(row + 1, vector[i], order_ - i - 1, vector + i + 1);
  }
}

void Cholesky::solve_upper(double* vector) const {
  for (size_t i = order_; i-- > 0;) {
    const double* row = &matrix_[i * stride_ + i];
    vector[i] -= contiguous_dot<double>(row + 1, vector + i + 1, order_ - i - 1);
    vector[i] /= row[0];
  }
}

}  // namespace softmargin
