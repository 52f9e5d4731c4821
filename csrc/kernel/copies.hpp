// Smaller copies of rows that are read again and again.
#pragma once

#include "base/owned_matrix.hpp"
#include "kernel/feature_space.hpp"

namespace softmargin {

// The matrix as it is, unless it is stored densely and multiplied sparsely: then its non-zeros.
class SparseRows {
 public:
  explicit SparseRows(const Matrix& x) : view_(x) {}
  SparseRows(const FeatureSpace& space, const Matrix& x, Team& team);
  const Matrix& view() const { return view_; }

 private:
  OwnedMatrix copy_;
  Matrix view_;
};

// Dense rows as single-precision kernel values use them, so that no value changes.
class RoundedRows {
 public:
  RoundedRows(const FeatureSpace& space, const Matrix& x, Team& team);
  const FeatureSpace& space() const { return space_; }
  const Matrix& view() const { return view_; }

 private:
  FeatureSpace space_;
  OwnedMatrix copy_;
  Matrix view_;
};

}  // namespace softmargin
