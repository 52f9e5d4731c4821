#include "linear/gap/certificate.hpp"

namespace softmargin {
namespace {

double radius_of(const Problem& problem) {
  double largest = 0;
  for (const Example& example : problem.examples) largest = std::max(largest, example.norm);
  return std::sqrt(largest);
}

}  // namespace

Certificate certify(const Problem& problem, const GapSums& gap_sums, double squared_norm,
                    double residual, double epsilon) {
  const double distance = residual + gap_sums.shift;
  const double dual =
      squared_norm / 2 + gap_sums.credit - gap_sums.unsure - distance * distance / 2;
  double primal = problem.hard_margin() ? kInfinity<double> : squared_norm / 2 + gap_sums.loss;
  if (primal > 0) primal += gap_sums.hidden;
  Certificate certificate{.separates = gap_sums.separation > 0 && std::isfinite(dual)};

  double doubt = gap_sums.unsure + (primal > 0 ? gap_sums.hidden : 0);
  // A separator, scaled until every margin is safely 1, has no loss at all. The hard margin
  // needs that, and with a large C it is often the better solution.
  const double scale =
      (1 + std::min(problem.options.tol / 100, 1e-9) + 8 * epsilon) / gap_sums.separation;
  if (certificate.separates && scale * scale * squared_norm / 2 < primal) {
    primal = scale * scale * squared_norm / 2;
    certificate.scale = scale;
    doubt = gap_sums.unsure;
  }
  if (problem.hard_margin()) {
    // Any separator W* has mass ≤ W* · W(β), so its margin 2 / ‖W*‖ is at most this.
    const double widest = 2 * (std::sqrt(squared_norm) + distance) / gap_sums.mass;
    certificate.inseparable = widest <= kNarrowestMargin * radius_of(problem);
  }
  // β = 0 proves a gap of 1. That also stands if the sums have overflowed.
  const double gap = primal == 0 ? 0 : std::max((primal - dual) / primal, 0.0) + 16 * epsilon;
  if (gap < 1) certificate.gap = gap;
  if (doubt < primal) certificate.doubt = doubt / primal;
  return certificate;
}

}  // namespace softmargin
