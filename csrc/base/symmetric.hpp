// Dense symmetric matrices, of which only the upper triangle is kept up to date.
#pragma once

#include <numeric>

#include "base/buffer.hpp"
#include "base/team.hpp"
#include "base/tile.hpp"

namespace softmargin {

// Rows and columns are padded to whole tiles.
inline size_t padded_order(size_t order) {
  return round_up(order, std::lcm(kTileRows, kTileColumns<double>));
}

// sum += Σ_k left_k right_kᵀ over `depth` rows, for the tiles that touch the upper
// triangle. All three matrices have rows `stride` apart and `order`, padded, columns.
void add_outer_products(const double* left, const double* right, size_t depth, size_t order,
                        size_t stride, double* sum);

class Cholesky {
 public:
  explicit Cholesky(size_t order);

  double& operator()(size_t row, size_t column) { return matrix_[row * stride_ + column]; }

  // Replaces A by U, where UᵀU = A. Pivots lost to rounding are raised to its level, so
  // a matrix that is singular in floating point gives the factor of a nearby one.
  void factorise(Team& team);

  // vector ← A⁻¹ vector
  void solve(double* vector) const;

 private:
  size_t order_;
  size_t stride_;
  Buffer<double> matrix_;
};

}  // namespace softmargin
