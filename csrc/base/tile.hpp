// The register tile at the heart of every dense matrix product.
#pragma once

#include "base/pack.hpp"

namespace softmargin {

// Three registers of each row's sums, three of the right factor and one broadcast value
// fill the register file.
inline constexpr int kTileRows = kRegisters / 4;
template <class Real>
inline constexpr int kTileColumns = 3 * kPerRegister<Real>;

// The left factor is read through strides, so it may lie by rows or by columns.
template <class Real>
struct Strided {
  const Real* start;
  size_t row_stride;
  size_t depth_stride;
};

// Calls use(r, sums) for each row r of the tile, where
// sums[c] = Σ_k left(r, k) · right[k * right_stride + c].
template <class Real, class Use>
SOFTMARGIN_INLINE inline void multiply_tile(Strided<Real> left, const Real* right,
                                            size_t right_stride, size_t depth, Use use) {
  using Sums = Pack<Real, kTileColumns<Real>>;
  Sums sums[kTileRows];
  for (Sums& sum : sums) sum = 0;
  for (size_t k = 0; k < depth; ++k) {
    const Sums factors = Sums::load(right + k * right_stride);
#pragma GCC unroll 8
    for (int r = 0; r < kTileRows; ++r) {
      sums[r] += left.start[r * left.row_stride + k * left.depth_stride] * factors;
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < kTileRows; ++r) use(r, sums[r]);
}

}  // namespace softmargin
