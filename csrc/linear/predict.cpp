#include "linear/predict.hpp"

#include "base/scoring.hpp"
#include "base/team.hpp"

namespace softmargin {

OwnedMatrix linear_scores(const Matrix& x, const Matrix& weights, const double* intercepts,
                          const Supervision& supervision) {
  const size_t outputs = weights.columns;
  OwnedMatrix result = OwnedMatrix::dense<double>(x.rows, outputs);
  Team team(supervision);
  team.for_ranges(
      x.rows, grain_for(x.mean_row_size() * ceil_div(outputs, 8)), [&](size_t begin, size_t end) {
        for (size_t i = begin; i < end; ++i) {
          score_row(x, i, weights, intercepts, result.typed_values<double>() + i * outputs);
        }
      });
  return result;
}

}  // namespace softmargin
