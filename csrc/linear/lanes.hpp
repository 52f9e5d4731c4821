// Trains some two-class machines on the same rows, in the fewest lanes that hold them.
#pragma once

#include "base/pack.hpp"
#include "linear/data/working_matrix.hpp"

namespace softmargin {

template <class Real>
inline constexpr size_t kMaxLanes = 2 * kPerLine<Real>;

// Each machine's positive class is in `positives`, unless the options list several for its output.
template <class Real>
Solved<Real> solve_in_lanes(const WorkingMatrix& x, const Problem& problem, size_t classes,
                            std::span<const int32_t> outputs, std::span<const int32_t> positives,
                            const WarmStart& start, Team& team, Allowance& allowance);

}  // namespace softmargin
