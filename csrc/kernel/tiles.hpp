// RBF values between narrow rows, a tile of near rows against another.
//
// A tile holds its rows as offsets u from the centre c of their box, in the columns that vary
// within it. Against a row w of another tile, also taken from c,
//
//   k = exp(−γ (‖u‖² + ‖w‖² − 2 u·w)).
//
// So a one-hot column costs nothing where it is constant, and rounding follows the size of a tile
// and not its distance from the origin.
//
// Two tiles whose boxes are so far apart that k < ε / √n, for n sources, are skipped. The part
// of Σ k f that this loses is at most ε ‖f‖, which every bound on rounding error already allows.
#pragma once

#include "base/team.hpp"
#include "kernel/kernel_matrix.hpp"

namespace softmargin {

// No row of a tile is further from the first than this, as γ times the squared distance.
inline constexpr double kTileReach = 32;

template <class Real>
struct Tile {
  size_t first, count, stride;  // the first is a position in the list of rows
  std::vector<double> box;      // the centre, and then half of each side
  std::vector<int32_t> varying;
  // For each varying column and then ‖u‖², `stride` values. They are scaled so that k = 2^(−d²).
  Buffer<Real> offsets;
};

// Consecutive rows share a tile, so they should come in spatial order.
template <class Real>
class Tiles {
 public:
  Tiles(const Matrix& x, Rows rows, double gamma, Team& team);

  size_t rows() const { return rows_; }
  size_t size() const { return tiles_.size(); }

  // sums[t, m] += Σ_s k(row t, source s) · factors[s, m]
  void add_products(const Tiles& sources, const Matrix& factors, double* sums, Team& team) const;

  // out[r * stride + c] = k(row r, row c) in a table of zeros
  void write_block(Real* out, size_t stride, Team& team) const;

 private:
  // Calls use(first, count, values) for runs of sources that are not negligible, where
  // values[s * target.stride + t] is for source first + s.
  template <class Use>
  void for_each_run(const Tile<Real>& target, const Tiles& sources, Use use) const;
  template <class F>
  void for_each_tile(size_t sources, Team& team, F f) const;

  size_t rows_, columns_;
  double scale_;
  std::vector<Tile<Real>> tiles_;
};

// Whether tiles of this mean size are faster than plain products.
inline bool tiles_pay(size_t rows, size_t tiles) { return rows >= 16 * tiles; }

}  // namespace softmargin
