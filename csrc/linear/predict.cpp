#include "linear/predict.hpp"

#include "base/row_ops.hpp"
#include "base/team.hpp"

namespace softmargin {
namespace {

template <class Weight>
void score_row(const Matrix& x, size_t i, const Matrix& weights, double* scores) {
  multiply_row<4 * kPerRegister<double>, 1>(x, i, static_cast<const Weight*>(weights.values),
                                            weights.columns, scores);
}

void score_row_sparsely(const Matrix& x, size_t i, const Matrix& weights, double* scores) {
  x.for_each_entry(
      i, [&](size_t feature, double value) { add_row<1>(weights, feature, &value, 1, scores); });
}

}  // namespace

OwnedMatrix linear_scores(const Matrix& x, const Matrix& weights, const double* intercepts,
                          const Supervision& supervision) {
  const size_t outputs = weights.columns;
  const auto score = weights.is_sparse()     ? score_row_sparsely
                     : weights.double_values ? score_row<double>
                                             : score_row<float>;
  OwnedMatrix result = OwnedMatrix::dense<double>(x.rows, outputs);
  Team team(supervision);
  team.for_ranges(x.rows, grain_for(x.mean_row_size() * ceil_div(outputs, 8)),
                  [&](size_t begin, size_t end) {
                    for (size_t i = begin; i < end; ++i) {
                      double* scores = result.typed_values<double>() + i * outputs;
                      score(x, i, weights, scores);
                      for (size_t k = 0; k < outputs; ++k) scores[k] += intercepts[k];
                    }
                  });
  return result;
}

}  // namespace softmargin
