// How much each column says about the class.
//
// Let π be the classes' shares of the rows, and n_c the rows of class c that have the column.
// Drawn towards π by `smoothing` rows a, the column's distribution over the classes is
//
//   p_c = (n_c + a π_c) / (Σ n + a),  and its divergence is  Σ_c p_c ln(p_c / π_c).
#pragma once

#include "base/matrix.hpp"
#include "text/bags.hpp"

namespace softmargin {

// Row c of the sparse matrix `members` has an entry for each row of class c. A row may be in
// several classes, or in none.
[[nodiscard]] Buffer<double> divergences(const Bags& bags, const Matrix& members, double smoothing,
                                         const Supervision& supervision);

}  // namespace softmargin
