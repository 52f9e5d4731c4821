// Dual coordinate descent (Hsieh et al., 2008), for all the machines of a Loss in one pass.
//
// A visit to row i maximises the dual over β_i exactly, and adds x_i Δβ_iᵀ to W.
//
// The constraint Σ_i β_i = 0 is met by the method of multipliers: during a sweep the
// intercept is b = λ + ρ Σ_i β_i, and after it the multiplier λ moves to b. With λ
// held at 0, the same formula gives the penalised intercept, or none if ρ = 0.
#pragma once

#include "base/random.hpp"
#include "base/row_ops.hpp"
#include "linear/descent/cocoa.hpp"
#include "linear/descent/momentum.hpp"
#include "linear/gap/certificate.hpp"

namespace softmargin {

template <class Loss>
class CoordinateDescent {
  using Real = typename Loss::Real;
  using Lanes = typename Loss::Lanes;
  using Group = Pack<Real, Loss::kGroup>;

 public:
  // Starts from the solution, whose weights must be those of its duals.
  CoordinateDescent(const Problem& problem, const Loss& loss, Solution<Real>& solution,
                    bool is_shuffled, Team& team)
      : problem_(problem),
        loss_(loss),
        solution_(solution),
        is_shuffled_(is_shuffled),
        team_(team),
        random_(problem.options.seed),
        rho_(problem.intercept_stiffness()),
        multipliers_(loss.width()),
        imbalance_(loss.width()),
        is_shrunk_(problem.examples.size()),
        certificates_(loss.machines()),
        may_halve_(problem.options.plan.parts == 2) {
    activate_all();
    for (size_t lane = loss.machines(); lane < Loss::kMachines; ++lane) freeze(lane);
  }

  // Runs until every machine has converged or time is up, or until the rest looks like taking
  // more than `patience` passes over the data.
  void run(bool warm, double patience, double max_passes, Allowance& allowance) {
    const double tol = problem_.options.tol;
    for (size_t i = 0; warm && i < active_.size(); ++i) add_to(imbalance_.data(), duals_of(i));
    for (size_t k = 0; k < loss_.width() && problem_.free_intercept(); ++k) {
      multipliers_[k] = solution_.intercepts[k] - rho_ * imbalance_[k];
    }
    if (warm && audit() <= tol) return;

    // A sweep's own estimate of the gap is free but biased. Audits correct the bias.
    double bias = loss_.is_smooth() ? 0.3 : 0.6, audited_at = 0, audited_gap = 1;
    for (double last_estimate = kInfinity<double>;;) {
      const double estimate = sweep();
      may_halve_ &= estimate < last_estimate && !is_bold();
      allowance.report(estimate, tol);
      const bool must_end = allowance.expired() || passes_ >= max_passes;
      const double interval = passes_ - audited_at;
      if (must_end || bias * estimate <= tol || interval >= std::max(10.0, passes_ / 4)) {
        const double gap = audit();
        if (must_end || gap <= tol) return;
        // A wide miss means that rows left out have come loose, and says little of the bias.
        bias = std::min(gap / estimate, bias * std::max(1.0, gap / tol / 4));
        const double rate = std::max(log_odds(audited_gap) - log_odds(gap), 0.0) / interval;
        if (passes_ > patience / 2 && log_odds(gap) - std::log(tol) > rate * patience) return;
        audited_at = passes_;
        audited_gap = gap;
      }
      if (problem_.free_intercept()) update_multipliers();
      if (momentum_) {
        momentum_->push(active_, multipliers_, rho_, frozen_,
                        [&](size_t i) { is_shrunk_[i] = false; });
      } else if (problem_.options.plan.momentum && passes_ >= 2.5 &&
                 estimate > 0.3 * last_estimate && bias * estimate > 8 * tol) {
        momentum_.emplace(problem_, loss_, solution_, imbalance_, team_);
      }
      last_estimate = estimate;
    }
  }

  // Sweeps rows that are only a part of the problem, whose owner keeps the multipliers. See
  // block.hpp.
  void run_on_block(Real rho, int sweeps) {
    rho_ = rho;
    std::ranges::copy(solution_.intercepts, multipliers_.data());
    for (; sweeps > 0 && !active_.empty(); --sweeps) sweep();
  }

  double passes() const { return passes_; }
  const std::vector<Certificate>& certificates() const { return certificates_; }

 private:
  // Unlike the gap itself, this shows progress while the gap is near 1.
  static double log_odds(double gap) { return std::log(gap / (1 + 1e-9 - gap)); }

  bool is_bold() const { return momentum_ && momentum_->is_bold(); }

  Real* duals_of(size_t i) { return &solution_.duals[i * loss_.width()]; }

  SOFTMARGIN_INLINE Group intercepts(const Real* imbalance, size_t k) const {
    return Group::load(&multipliers_[k]) + rho_ * Group::load(&imbalance[k]);
  }

  SOFTMARGIN_INLINE void score(size_t i, const Real* weights, Real* scores) {
    const Example& example = problem_.examples[i];
    multiply_row<Loss::kWidest, Loss::kGroup>(problem_.x, example.row, weights, loss_.width(),
                                              scores);
    for (size_t k = 0; k < loss_.width(); k += Loss::kGroup) {
      (static_cast<Real>(example.lone_norm) * Group::load(duals_of(i) + k)).add_to(scores + k);
    }
  }

  SOFTMARGIN_INLINE void add_to(Real* imbalance, const Real* change) const {
    for (size_t k = 0; k < loss_.width(); k += Loss::kGroup) {
      Group::load(change + k).add_to(&imbalance[k]);
    }
  }

  // Where the examples are shuffled already, runs of neighbours are as good an order as any,
  // and are read from memory several times faster. Bold momentum needs a new order each time.
  void choose_order() {
    const size_t count = active_.size();
    const bool in_runs = is_shuffled_ && !is_bold();
    const size_t run = in_runs ? std::clamp<size_t>(count / 256, 1, 32) : 1;
    std::vector<uint32_t> runs(ceil_div(count, run));
    std::iota(runs.begin(), runs.end(), 0);
    random_.shuffle(std::span(runs));
    order_.resize(count);
    auto next = order_.begin();
    for (const size_t r : runs) {
      next = std::copy(active_.begin() + r * run, active_.begin() + std::min(count, (r + 1) * run),
                       next);
    }
  }

  void drop_shrunk() {
    size_t kept = 0;
    for (const uint32_t i : active_) {
      active_[kept] = i;
      kept += !is_shrunk_[i];
    }
    active_.resize(kept);
  }

  void activate_all() {
    active_.resize(problem_.examples.size());
    std::iota(active_.begin(), active_.end(), 0);
  }

  // Each level of indirection is fetched a few visits before the next.
  SOFTMARGIN_INLINE void prefetch(size_t at, const Real* weights) {
    if (at + 12 >= order_.size()) return;
    __builtin_prefetch(&problem_.examples[order_[at + 12]]);
    for (size_t k = 0; k < loss_.width(); k += kPerLine<Real>) {
      __builtin_prefetch(duals_of(order_[at + 8]) + k);
    }
    if (problem_.x.is_sparse()) {
      const size_t row = problem_.examples[order_[at + 8]].row;
      __builtin_prefetch(problem_.x.begins + row);
      __builtin_prefetch(problem_.x.ends + row);
    }
    prefetch_row(problem_.x, problem_.examples[order_[at + 4]].row);
    prefetch_table<Loss::kWidest>(problem_.x, problem_.examples[order_[at + 1]].row, weights,
                                  loss_.width());
  }

  SOFTMARGIN_INLINE bool can_shrink(Lanes slack) const {
    return (slack + (frozen_ - shrinking_slack_)).all_positive();
  }

  struct Progress {
    Lanes gaps = 0, squared_violations = 0, moves = 0, mass_change = 0;

    void operator+=(const Progress& other) {
      gaps += other.gaps;
      squared_violations += other.squared_violations;
      moves += other.moves;
      mass_change += other.mass_change;
    }
  };

  // Visits a part of the order. Each change enters the weights and the imbalance `times` over.
  Progress visit(size_t begin, size_t end, Real* weights, Real* imbalance, Real times) {
    const size_t width = loss_.width();
    Buffer<Real> scratch(2 * width);
    Real *scores = scratch.data(), *next = scores + width;
    Progress progress;
    for (size_t at = begin; at < end; ++at) {
      if (at % 128 == 0) team_.checkpoint();
      prefetch(at, weights);
      const uint32_t i = order_[at];
      const Example& example = problem_.examples[i];
      Real* duals = duals_of(i);
      score(i, weights, scores);
      for (size_t k = 0; k < width; k += Loss::kGroup) intercepts(imbalance, k).add_to(scores + k);

      const auto terms = loss_.terms(example, scores, duals);
      if (can_shrink(terms.slack)) is_shrunk_[i] = true;
      if (Loss::kMachines == 1 && terms.slack.all_positive()) continue;

      const Lanes curvature = static_cast<Real>(example.norm) + rho_ + frozen_;
      const auto step = loss_.step(example, curvature, scores, duals, next);
      for (size_t k = 0; k < width; k += Loss::kGroup) {
        const Group moved = Group::load(next + k);
        (times * (moved - Group::load(duals + k))).store(next + k);
        moved.store(duals + k);
      }
      add_row<Loss::kGroup>(problem_.x, example.row, next, width, weights);
      add_to(imbalance, next);

      progress += {.gaps = abs(terms.loss - terms.credit),
                   .squared_violations = step.violation * step.violation,
                   .moves = if_less(0, step.violation, 1, 0),
                   .mass_change = step.mass - terms.mass};
    }
    return progress;
  }

  // See cocoa.hpp.
  Progress visit_in_halves(size_t rounds) {
    const auto cut = [&](size_t part) { return order_.size() * part / (2 * rounds); };
    Progress total, halves[2];
    for (size_t round = 0; round < rounds; ++round) {
      team_.for_each(2, [&](size_t half) {
        halves[half] = visit(cut(2 * round + half), cut(2 * round + half + 1),
                             split_weights_.begin_round(round, half, solution_.weights),
                             split_imbalances_.begin_round(round, half, imbalance_), 2);
      });
      for (const Progress& half : halves) total += half;
    }
    split_imbalances_.average(rounds - 1, 0, imbalance_.size(), imbalance_);
    team_.for_ranges(solution_.weights.size(), grain_for(2), [&](size_t begin, size_t end) {
      split_weights_.average(rounds - 1, begin, end, solution_.weights);
    });
    return total;
  }

  // Drops the shrunk rows, visits the others, and estimates the worst relative gap.
  double sweep() {
    drop_shrunk();
    choose_order();
    const size_t visits = active_.size();
    // Several outputs make a table that costs more to hand between cores than halving saves.
    const size_t rounds = Loss::kGroup == 1 && may_halve_ ? rounds_for(problem_.x, visits) : 0;
    const auto [gaps, squared_violations, moves, mass_change] =
        rounds > 0 ? visit_in_halves(rounds)
                   : visit(0, visits, solution_.weights.data(), imbalance_.data(), 1);
    passes_ += std::max(static_cast<double>(visits) / problem_.examples.size(), 0.01);

    mass_ += mass_change;
    for (size_t lane = 0; lane < loss_.machines(); ++lane) {
      const Real typical = std::sqrt(squared_violations[lane] / std::max<Real>(moves[lane], 1));
      shrinking_slack_.set(lane, 2 * typical);
    }
    // The dual objective is at least half the mass.
    const Lanes relative = 2 * gaps / max(mass_, std::numeric_limits<Real>::min());
    return if_equal(frozen_, 0, relative, 0).largest();
  }

  // Certifies the running machines, freezes the finished ones, and calls back every row
  // that cannot be shrunk. Returns the worst gap of those that still run.
  double audit() {
    std::vector<Real> current(loss_.width());
    for (size_t k = 0; k < current.size(); k += Loss::kGroup)
      intercepts(imbalance_.data(), k).store(&current[k]);
    std::copy(current.begin(), current.end(), solution_.intercepts.begin());

    constexpr double kEpsilon = std::numeric_limits<Real>::epsilon();
    const double tol = problem_.options.tol;
    const auto totals = sum_row_gaps(
        problem_, loss_, solution_.duals.data(), current.data(),
        {problem_, solution_.weights.data(), solution_.intercepts, kEpsilon, term_sizes_}, team_,
        [&](size_t i, Real* scores)
            SOFTMARGIN_INLINE { score(i, solution_.weights.data(), scores); },
        [&](size_t i, Lanes slack) SOFTMARGIN_INLINE { is_shrunk_[i] = can_shrink(slack); });
    activate_all();

    double worst = 0;
    bool needs_closer_look = false;
    const size_t outputs_each = loss_.width() / Loss::kMachines;
    for (size_t machine = 0; machine < totals.size(); ++machine) {
      if (frozen_[machine] != 0) continue;
      const double* b = &solution_.intercepts[machine * outputs_each];
      const double squared_norm =
          std::max(totals[machine].alignment, 0.0) +
          problem_.intercept_penalty() * contiguous_dot<double>(b, b, outputs_each);
      const Certificate& certificate = certificates_[machine] =
          certify(problem_, totals[machine], squared_norm, 0, kEpsilon);
      mass_.set(machine, totals[machine].mass);
      const bool is_rough = term_sizes_ == TermSizes::bounded;
      needs_closer_look |= is_rough && certificate.is_doubtful(tol);
      if (certificate.gap <= tol || certificate.inseparable ||
          (!is_rough && certificate.is_blurred(tol))) {
        freeze(machine);
      } else {
        worst = std::max(worst, certificate.gap);
      }
    }
    if (!needs_closer_look) return worst;
    term_sizes_ = TermSizes::summed;
    return audit();
  }

  void freeze(size_t machine) { frozen_.set(machine, kInfinity<Real>); }

  void update_multipliers() {
    for (size_t k = 0; k < loss_.width(); ++k) {
      if (frozen_[k % Loss::kMachines] == 0) multipliers_[k] += rho_ * imbalance_[k];
    }
  }

  const Problem& problem_;
  const Loss& loss_;
  Solution<Real>& solution_;
  bool is_shuffled_;  // whether the examples lie in random order
  Team& team_;
  Random random_;
  Real rho_;
  Buffer<Real> multipliers_;
  Buffer<Real> imbalance_;  // Σ_i β_i
  std::vector<uint32_t> active_, order_;
  Buffer<bool> is_shrunk_;
  std::vector<Certificate> certificates_;
  Lanes frozen_ = 0;  // ∞ for a finished machine: as curvature, it makes every step zero
  // A row with more slack than this, in every running machine, is left out of the sweeps.
  Lanes shrinking_slack_ = std::numeric_limits<Real>::max();
  Lanes mass_ = 0;
  double passes_ = 0;
  TermSizes term_sizes_ = TermSizes::bounded;
  std::optional<Momentum<Loss>> momentum_;
  bool may_halve_;  // until the forecasts' noise may be what holds the sweeps back
  CocoaTables<Real> split_weights_, split_imbalances_;
};

}  // namespace softmargin
