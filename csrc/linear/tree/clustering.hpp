// Gathers similar labels, by spherical k-means from the top down.
//
// A label's vector v is the sum of its rows, scaled to length 1. A split maximises Σ_k ‖S_k‖, where
// S_k is the sum of cluster k's vectors. Hartigan's method moves one label at a time to where
//
//   ‖S_k + v‖ − ‖S_k‖ = √(‖S_k‖² + 2 v·S_k + 1) − ‖S_k‖
//
// is largest. Unlike Lloyd's method, it takes a label out of its cluster first, which matters when
// most words belong to few labels. The sums lie in lanes, so one pass scores all the clusters.
#pragma once

#include "base/owned_matrix.hpp"
#include "linear/tree/forest.hpp"
#include "linear/tree/label_rows.hpp"

namespace softmargin {

struct OwnedForest {
  std::vector<int32_t> first_child, labels;

  Forest view() const { return {labels.size(), first_child.data(), labels.data()}; }
};

// Labels without rows are left out. Each tree has a seed of its own.
[[nodiscard]] OwnedForest cluster_labels(const Matrix& x, const Labels& y, const LabelRows& rows,
                                         size_t trees, uint64_t seed, Team& team);

}  // namespace softmargin
