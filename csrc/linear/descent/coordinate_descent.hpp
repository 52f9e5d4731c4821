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
#include "linear/descent/row_bundle.hpp"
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
        root_length_(problem.mean_root_length()),
        rho_(problem.intercept_stiffness(root_length_)),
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
      const bool looks_done = bias * estimate <= tol && imbalance_gap() <= tol;
      if (must_end || looks_done || interval >= std::max(10.0, passes_ / 4)) {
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
  static constexpr size_t kFarthest = 12;  // rows ahead, of what is fetched

  // Unlike the gap itself, this shows progress while the gap is near 1.
  static double log_odds(double gap) { return std::log(gap / (1 + 1e-9 - gap)); }

  // Roughly the relative gap that Σ β ≠ 0 adds, at worst. A sweep's estimate does not see it.
  double imbalance_gap() const {
    if (!problem_.free_intercept()) return 0;
    double worst = 0;
    for (size_t k = 0; k < loss_.width(); ++k) {
      const size_t machine = k % Loss::kMachines;
      if (frozen_[machine] != 0 || !(mass_[machine] > 0)) continue;
      worst = std::max(worst,
                       std::pow(imbalance_[k] * root_length_ * root_length_, 2) / mass_[machine]);
    }
    return worst;
  }

  bool is_bold() const { return momentum_ && momentum_->is_bold(); }

  Real* duals_of(size_t i) { return &solution_.duals[i * loss_.width()]; }

  SOFTMARGIN_INLINE Group intercepts(const Real* imbalance, size_t k) const {
    return Group::load(&multipliers_[k]) + rho_ * Group::load(&imbalance[k]);
  }

  // scores += factor · terms
  SOFTMARGIN_INLINE void add_to(Real* scores, const Real* terms, Real factor = 1) const {
    for (size_t k = 0; k < loss_.width(); k += Loss::kGroup) {
      (factor * Group::load(terms + k)).add_to(scores + k);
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

  // Each level of indirection is fetched a few rows before the next. coming(n) is the example that
  // lies n ahead.
  template <class Coming>
  SOFTMARGIN_INLINE void prefetch(Coming coming, const Real* weights) {
    const Matrix& x = problem_.x;
    const auto row = [&](size_t ahead) { return problem_.examples[coming(ahead)].row; };
    __builtin_prefetch(&problem_.examples[coming(kFarthest)]);
    prefetch_outputs(duals_of(coming(8)), loss_.width());
    if (x.is_sparse()) {
      __builtin_prefetch(x.begins + row(8));
      __builtin_prefetch(x.ends + row(8));
    }
    prefetch_row(x, row(4), x.is_sparse() ? 128 : 512);
    prefetch_table<Loss::kWidest>(x, row(1), weights, loss_.width());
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

  // Takes example i's step, from its scores under the stored weights. Returns whether it might have
  // moved, and then `change` is how far, `times` over.
  SOFTMARGIN_INLINE bool take_step(size_t i, Real* scores, Real* imbalance, Real times,
                                   Real* change, Progress& progress) {
    const size_t width = loss_.width();
    const Example& example = problem_.examples[i];
    Real* duals = duals_of(i);
    add_to(scores, duals, example.lone_norm);
    for (size_t k = 0; k < width; k += Loss::kGroup) intercepts(imbalance, k).add_to(scores + k);

    const auto terms = loss_.terms(example, scores, duals);
    if (can_shrink(terms.slack)) is_shrunk_[i] = true;
    if (Loss::kMachines == 1 && terms.slack.all_positive()) return false;

    const Lanes curvature = static_cast<Real>(example.norm) + rho_ + frozen_;
    const auto step = loss_.step(example, curvature, scores, duals, change);
    for (size_t k = 0; k < width; k += Loss::kGroup) {
      const Group moved = Group::load(change + k);
      (times * (moved - Group::load(duals + k))).store(change + k);
      moved.store(duals + k);
    }
    add_to(imbalance, change);

    progress += {.gaps = abs(terms.loss - terms.credit),
                 .squared_violations = step.violation * step.violation,
                 .moves = if_less(0, step.violation, 1, 0),
                 .mass_change = step.mass - terms.mass};
    return true;
  }

  template <class Bundle>
  Progress visit_in(size_t begin, size_t end, Real* weights, Real* imbalance, Real times) {
    constexpr size_t kRows = Bundle::kRows;
    const size_t width = loss_.width();
    Bundle bundle(problem_.x);
    Buffer<Real> scratch(2 * kRows * width);
    Real *scores = scratch.data(), *changes = scores + kRows * width;
    Progress progress;
    // A row of many classes can be the first to touch a hundred huge pages.
    const size_t rows_unchecked = std::min<size_t>(128, 1024 / width);
    for (size_t first = begin, due = begin; first < end; first += kRows) {
      if (first >= due) team_.checkpoint(), due = first + rows_unchecked;
      const size_t count = std::min(kRows, end - first);
      for (size_t r = 0; r < count; ++r) {
        const size_t at = first + r;
        if (at + kFarthest < end) prefetch([&](size_t n) { return order_[at + n]; }, weights);
        bundle.take(r, problem_.examples[order_[at]].row);
      }
      bundle.score(weights, width, scores);
      bool has_moved[kRows] = {}, has_any = false;
      for (size_t r = 0; r < count; ++r) {
        Real* own = scores + r * width;
        for (size_t s = 0; s < r; ++s) {
          if (has_moved[s]) add_to(own, changes + s * width, bundle.overlap(r, s));
        }
        has_any |= has_moved[r] =
            take_step(order_[first + r], own, imbalance, times, changes + r * width, progress);
      }
      if (!has_any) continue;
      for (size_t r = 0; r < kRows; ++r) {
        if (!has_moved[r]) std::fill_n(changes + r * width, width, 0);
      }
      bundle.add(changes, width, weights);
    }
    return progress;
  }

  // Visits a part of the order. Each change enters the weights and the imbalance `times` over.
  Progress visit(size_t begin, size_t end, Real* weights, Real* imbalance, Real times) {
    if constexpr (Loss::kGroup > 1) {  // With one output, a weight costs no more than an entry.
      if (!problem_.x.is_sparse())
        return visit_in<DenseBundle<Loss>>(begin, end, weights, imbalance, times);
    }
    return visit_in<LoneRow<Loss>>(begin, end, weights, imbalance, times);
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

  // For an audit, which takes the examples in their own order.
  SOFTMARGIN_INLINE void score(size_t i, Real* scores) {
    const Real* weights = solution_.weights.data();
    if (i + kFarthest < problem_.examples.size())
      prefetch([&](size_t n) { return i + n; }, weights);
    const Example& example = problem_.examples[i];
    multiply_row<Loss::kWidest, Loss::kGroup>(problem_.x, example.row, weights, loss_.width(),
                                              scores);
    add_to(scores, duals_of(i), example.lone_norm);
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
        [&](size_t i, Real* scores) SOFTMARGIN_INLINE { score(i, scores); },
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
  double root_length_;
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
