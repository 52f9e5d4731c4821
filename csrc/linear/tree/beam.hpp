// Scoring labels by a beam search down label trees.
//
// A path from a root loses L = Σ max(0, 1 − s)³ over its nodes' scores s. Each level follows only
// the inner nodes with the least loss. A label that is reached gets the score
//
//   1 − ∛L,   or the least s on its path if L = 0,
//
// which is its own machine's score when its ancestors are sure. Several trees average exp(−L), to
// which a tree that does not reach the label adds nothing.
#pragma once

#include "base/monitor.hpp"
#include "base/owned_matrix.hpp"
#include "linear/tree/forest.hpp"

namespace softmargin {

// The score of a label that no beam reaches, and the least score of one that a beam does.
inline constexpr double kOutsideBeam = -3, kLeastInBeam = -2.9;

// x is checked as in predict.hpp.
struct BeamSearch {
  Forest forest;
  Matrix x, weights;  // the latter as train.hpp makes them
  const double* intercepts = nullptr;
  size_t labels = 0, beam_width = 1;
};

struct TopLabels {  // rows × count, the best first; of equal scores, the lower label
  Buffer<int64_t> labels;
  OwnedMatrix scores;
};

[[nodiscard]] OwnedMatrix tree_scores(const BeamSearch& search, const Supervision& supervision);

// `count` is at most the number of labels.
[[nodiscard]] TopLabels tree_top(const BeamSearch& search, size_t count,
                                 const Supervision& supervision);

}  // namespace softmargin
