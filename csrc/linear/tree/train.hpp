// Training the machines of label trees. Siblings read the same rows, so they share their sweeps.
#pragma once

#include "linear/train.hpp"
#include "linear/tree/clustering.hpp"

namespace softmargin {

struct TreeOptions {
  size_t trees = 1;
  double least_weight = 0;  // Smaller ones are dropped, once their machine has been certified.
  bool lists_duals = false;
};

// The weights are features × nodes, sparse and sorted, and the outcomes are by node. The duals are
// labels × rows, from the leaves of the first tree.
struct TreeResult : LinearResult {
  OwnedForest forest;
};

// For the hinge and the squared hinge, with the L2 penalty and a soft margin.
[[nodiscard]] TreeResult train_trees(const Matrix& x, const Labels& y, const LinearOptions& options,
                                     const TreeOptions& tree_options,
                                     const Supervision& supervision);

}  // namespace softmargin
