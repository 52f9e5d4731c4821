#include "kernel/predict.hpp"

#include <cmath>

#include "kernel/panel.hpp"

namespace softmargin {
namespace {

std::vector<int32_t> counting(size_t begin, size_t end) {
  std::vector<int32_t> rows(end - begin);
  std::iota(rows.begin(), rows.end(), begin);
  return rows;
}

// The rows to score lie along the vectors, so each non-zero dual costs one sweep of them.
template <class Real>
void add_scores(const Matrix& x, const FeatureSpace& space, const Matrix& support,
                const Matrix& duals, double* scores, Team& team) {
  const size_t machines = duals.columns;
  const std::vector<int32_t> support_rows = counting(0, support.rows);
  team.for_ranges(x.rows, 240, [&](size_t begin, size_t end) {
    Panel<Real> panel(space);
    panel.choose(x, counting(begin, end));
    const size_t stride = panel.stride();
    Buffer<double> sums(machines * stride);
    panel.evaluate(support, support_rows, [&](size_t first, size_t count, const Real* values) {
      team.checkpoint();
      for (size_t s = 0; s < count; ++s) {
        duals.for_each_entry(first + s, [&](size_t machine, double dual) {
          add_scaled(DenseRow<Real>{values + s * stride, stride}, Pack<double, 1>(dual),
                     &sums[machine * stride], 1);
        });
      }
    });
    for (size_t i = begin; i < end; ++i) {
      for (size_t m = 0; m < machines; ++m)
        scores[i * machines + m] += sums[m * stride + i - begin];
    }
  });
}

// This looks at the model alone, so that a row's score does not depend on the other rows.
bool single_precision_suffices(const FeatureSpace& space, const Matrix& duals, double tol) {
  if (space.kernel().kind != KernelKind::rbf || !space.suits_single_precision()) return false;
  if (duals.rows * space.cost() < 50'000) return false;
  std::vector<double> squares(duals.columns);
  for (size_t s = 0; s < duals.rows; ++s) {
    duals.for_each_entry(s, [&](size_t machine, double dual) { squares[machine] += dual * dual; });
  }
  const double size = space.error_scale() * std::sqrt(std::ranges::max(squares));
  return std::numeric_limits<float>::epsilon() * size <= tol;
}

}  // namespace

OwnedMatrix kernel_scores(const Matrix& x, const Kernel& kernel, const Matrix& support,
                          const Matrix& duals, const double* intercepts, double tol,
                          const Supervision& supervision) {
  Team team(supervision);
  OwnedMatrix result = OwnedMatrix::dense<double>(x.rows, duals.columns);
  double* scores = result.typed_values<double>();
  for (size_t i = 0; i < x.rows; ++i)
    std::copy_n(intercepts, duals.columns, scores + i * duals.columns);
  if (support.rows == 0) return result;
  const FeatureSpace space(kernel, support, counting(0, support.rows), false, team);
  const auto add =
      single_precision_suffices(space, duals, tol) ? add_scores<float> : add_scores<double>;
  add(x, space, support, duals, scores, team);
  return result;
}

}  // namespace softmargin
