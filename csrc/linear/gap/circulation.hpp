#pragma once

#include <cstddef>

namespace softmargin {

// flow[from * stride + to] ≥ 0 runs between `nodes` nodes. Each is replaced by the share of
// it that remains in a circulation, where every node sends as much as it receives.
//
// Any flow is a circulation plus paths from the nodes that send too much to those that
// receive too much. Those paths are removed, the shortest first.
void replace_by_circulating_shares(double* flow, size_t nodes, size_t stride);

}  // namespace softmargin
