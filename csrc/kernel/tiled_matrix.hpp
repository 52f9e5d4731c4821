// The RBF kernel's matrix on narrow rows, which should be listed in spatial order.
#pragma once

#include <optional>

#include "kernel/tiles.hpp"

namespace softmargin {

template <class Real>
class TiledMatrix : public KernelMatrix<Real> {
 public:
  TiledMatrix(const Matrix& x, double gamma, Team& team) : x_(x), gamma_(gamma), team_(team) {}

  void block(Rows rows, Real* out, size_t stride) override {
    tiles_of(rows).write_block(out, stride, team_);
  }

  void multiply_many(Rows targets, Rows sources, const Matrix& factors, double* sums) override {
    // A solver asks for the same targets many times over.
    if (!targets_ || !std::ranges::equal(targets, target_rows_)) {
      target_rows_.assign(targets.begin(), targets.end());
      targets_.emplace(tiles_of(targets));
    }
    targets_->add_products(tiles_of(sources), factors, sums, team_);
  }

  std::vector<double> multiply(Rows targets, const Terms& sources) override {
    std::vector<double> sums(targets.size());
    multiply_many(targets, sources.rows, sources.column(), sums.data());
    return sums;
  }

 private:
  Tiles<Real> tiles_of(Rows rows) const { return {x_, rows, gamma_, team_}; }

  const Matrix& x_;
  double gamma_;
  Team& team_;
  std::vector<int32_t> target_rows_;
  std::optional<Tiles<Real>> targets_;
};

}  // namespace softmargin
