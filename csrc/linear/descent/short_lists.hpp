// The machine of crammer_singer_loss.hpp, for so many classes that each row keeps only a few.
//
// At the optimum a row's dual variables are zero but for its strongest rivals. So the steps of
// coordinate_descent.hpp are taken on a short list of classes for each row.
// Now and then, all threads score all classes to renew the lists. A renewed list has the row's
// strongest rival, and so gives its exact loss.
#pragma once

#include "linear/data/collector.hpp"

namespace softmargin {

// The duals go to `duals` as (output, row, β), in order of place, and not into the solution.
template <class Real>
LinearOutcome solve_on_short_lists(const WorkingMatrix& x, const Problem& problem,
                                   const std::vector<bool>& has_rows, const WarmStart& start,
                                   Solution<Real>& solution, std::vector<Entry<Real>>& duals,
                                   Team& team, Allowance& allowance);

}  // namespace softmargin
