// Label trees, as in Parabel (Prabhu et al., 2018) and XR-Linear (Yu et al., 2022).
//
// Similar labels are gathered into clusters, and those into larger ones. Every node but a root has
// a two-class machine, which says whether a row has a label under that node. It is trained only on
// the rows that have a label under its parent, so a row takes part in a few hundred machines
// however many labels there are.
#pragma once

#include <cstddef>
#include <cstdint>

namespace softmargin {

// The nodes of all trees, numbered level by level. The roots come first.
struct Forest {
  static constexpr int32_t kInner = -1;

  size_t nodes = 0;
  const int32_t* first_child = nullptr;  // node n's children end where those of n + 1 begin
  const int32_t* labels = nullptr;       // by node: a leaf's label, or kInner

  size_t trees() const { return first_child[0]; }
};

}  // namespace softmargin
