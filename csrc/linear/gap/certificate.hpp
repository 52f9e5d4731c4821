// The duality gap: a proof of how far a linear machine can be from the optimum.
//
// For any weights W, and any feasible β with weights W(β) = Σ_i x_i β_iᵀ,
//
//   P(W, b) − D(β) = Σ_i (loss_i − credit_i) + ½‖W − W(β)‖².
//
// So the rounding error that W gathers in training enters only to second order. So does
// the move from a solver's own β to a balanced one, which shifts the weights of output k
// by at most Σ_i |Δβ_ik| ‖x_i‖.
#pragma once

#include <numeric>
#include <optional>

#include "base/team.hpp"
#include "linear/gap/score_rounding.hpp"
#include "linear/problem.hpp"

namespace softmargin {

// Sums over one machine's rows, at the balanced dual point.
struct GapSums {
  double loss = 0;
  double hidden = 0;  // loss that rounding may conceal
  double credit = 0;
  double unsure = 0;  // credit that rounding may have made up
  double mass = 0;
  double separation = kInfinity<double>;  // the least margin
  double alignment = 0;                   // W · W(β), at the solver's own β
  double shift = 0;                       // bounds how far balancing moves W(β)
};

struct Certificate {
  double gap = 1;    // relative
  double scale = 1;  // the gap is that of the solution times this
  double doubt = 0;  // the part of the gap that only stands for rounding
  bool separates = false;
  bool inseparable = false;

  // Whether a closer look at the rounding would bring the end notably nearer.
  bool is_doubtful(double tol) const { return gap > tol && doubt > tol / 16; }
  // Whether only more precise arithmetic could get much further.
  bool is_blurred(double tol) const { return gap > tol && doubt > tol / 2 && gap < 2 * doubt; }
};

// squared_norm is ‖W‖², and residual is ‖W − W(β)‖ at the solver's own β.
[[nodiscard]] Certificate certify(const Problem& problem, const GapSums& gap_sums,
                                  double squared_norm, double residual, double epsilon);

// Rounding can hide a sliver of loss, which a large cost magnifies.
template <class Loss, class Lanes>
SOFTMARGIN_INLINE inline Lanes hidden_loss(const Loss& loss, const Example& example,
                                           const RowTerms<Lanes>& terms, Lanes blur) {
  return loss.penalty(example, max(terms.excess + blur, Lanes(0))) - terms.loss;
}

// Takes a pass over the examples. score(i, scores) gives example i's scores without the
// intercepts. observe(i, slack) is told how firmly its dual variables are pinned.
template <class Loss, class Score, class Observe>
std::vector<GapSums> sum_row_gaps(const Problem& problem, const Loss& loss,
                                  const typename Loss::Real* all_duals,
                                  const typename Loss::Real* intercepts,
                                  const ScoreRounding<Loss>& rounding, Team& team, Score score,
                                  Observe observe) {
  using Real = typename Loss::Real;
  using Sums = Pack<double, Loss::kMachines>;
  using Group = Pack<Real, Loss::kGroup>;
  struct Part {
    Sums loss = 0, hidden = 0, credit = 0, unsure = 0, mass = 0, separation = kInfinity<double>;
    std::vector<double> alignment, shift;  // by output
  };

  std::optional<typename Loss::Balancer> balancer;
  if (problem.free_intercept()) balancer = loss.balancer(problem, all_duals);

  const size_t grain = std::max<size_t>(16, grain_for(problem.x.mean_row_size() + loss.width()));
  std::vector<Part> parts(ceil_div(problem.examples.size(), grain));
  team.for_ranges(problem.examples.size(), grain, [&](size_t begin, size_t end) {
    const size_t width = loss.width();
    Part part{.alignment = std::vector<double>(width), .shift = std::vector<double>(width)};
    Buffer<Real> scores(width), balanced(width);
    for (size_t i = begin; i < end; ++i) {
      const Example& example = problem.examples[i];
      const Real* duals = all_duals + i * width;
      score(i, scores.data());
      const auto blur = rounding.of(i);
      if (balancer) balancer->apply(example, duals, balanced.data());
      const Real* feasible = balancer ? balanced.data() : duals;

      const Real length = std::sqrt(example.norm);
      for (size_t k = 0; k < width; k += Loss::kGroup) {
        const Group beta = Group::load(duals + k), raw = Group::load(&scores[k]);
        (raw + Group::load(intercepts + k)).store(&scores[k]);
        (beta * raw).template as<double>().add_to(&part.alignment[k]);
        (length * abs(beta - Group::load(feasible + k)))
            .template as<double>()
            .add_to(&part.shift[k]);
      }
      const auto terms = loss.terms(example, scores.data(), feasible);
      part.loss += terms.loss.template as<double>();
      part.hidden += hidden_loss(loss, example, terms, blur).template as<double>();
      part.credit += terms.credit.template as<double>();
      part.unsure += (blur * abs(terms.mass)).template as<double>();
      part.mass += terms.mass.template as<double>();
      part.separation = min(part.separation, (terms.margin - blur).template as<double>());
      observe(i, loss.terms(example, scores.data(), duals).slack);
    }
    parts[begin / grain] = std::move(part);
  });

  std::vector<GapSums> totals(loss.machines());
  const size_t outputs_each = loss.width() / Loss::kMachines;
  for (size_t machine = 0; machine < totals.size(); ++machine) {
    GapSums& gap_sums = totals[machine];
    for (const Part& part : parts) {
      gap_sums.loss += part.loss[machine];
      gap_sums.hidden += part.hidden[machine];
      gap_sums.credit += part.credit[machine];
      gap_sums.unsure += part.unsure[machine];
      gap_sums.mass += part.mass[machine];
      gap_sums.separation = std::min(gap_sums.separation, part.separation[machine]);
    }
    for (size_t k = machine * outputs_each; k < (machine + 1) * outputs_each; ++k) {
      double shift = 0;
      for (const Part& part : parts) {
        gap_sums.alignment += part.alignment[k];
        shift += part.shift[k];
      }
      gap_sums.shift = std::hypot(gap_sums.shift, shift);
    }
  }
  return totals;
}

}  // namespace softmargin
