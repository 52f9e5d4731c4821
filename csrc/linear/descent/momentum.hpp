// Nesterov's momentum, between the sweeps of coordinate descent:
//
//   β ← β + θ (β − β_previous),   θ = (age − 1) / (age + 2),
//
// and likewise W, which is linear in β. It takes the square root of the sweeps that a large C or
// correlated rows need. The new β may be infeasible, which the next sweep's visit mends.
//
// Each machine has its own age. It starts afresh when the dual objective falls (O'Donoghue and
// Candès, 2015), and is cut when the gains dwindle, for then momentum mostly amplifies noise.
#pragma once

#include "base/team.hpp"
#include "linear/problem.hpp"

namespace softmargin {

template <class Loss>
class Momentum {
  using Real = typename Loss::Real;
  using Lanes = typename Loss::Lanes;
  using Group = Pack<Real, Loss::kGroup>;
  static_assert(Loss::kMachines == 1 || Loss::kMachines == Loss::kGroup);
  using Sums = Pack<double, Loss::kMachines>;

 public:
  // `imbalance` is Σ_i β_i, and is carried along.
  Momentum(const Problem& problem, const Loss& loss, Solution<Real>& solution,
           Buffer<Real>& imbalance, Team& team)
      : problem_(problem),
        loss_(loss),
        solution_(solution),
        imbalance_(imbalance),
        team_(team),
        previous_weights_(copy_of(solution.weights)),
        previous_duals_(copy_of(solution.duals)),
        previous_imbalance_(copy_of(imbalance)) {}

  // The first pushes keep to a young age. That suits the problems that end soon, and is too
  // gentle to need watching.
  bool is_bold() const { return pushes_ > 12; }

  // Only the `swept` rows have moved since the last call. Calls moved(i) for those that it moves.
  // The intercept is multipliers + ρ · imbalance. Machines with a non-zero lane of `frozen` stay.
  template <class Moved>
  void push(std::span<const uint32_t> swept, const Buffer<Real>& multipliers, Real rho,
            Lanes frozen, Moved moved) {
    ++pushes_;
    if (is_bold()) judge(rows_gain(swept) - weights_cost() - imbalance_cost(multipliers, rho));
    const Lanes by_machine = if_equal(frozen, 0, ((age_ - 1) / (age_ + 2)).template as<Real>(), 0);
    Group theta = by_machine[0];
    if constexpr (Loss::kMachines > 1) theta = by_machine;

    const size_t width = loss_.width();
    extrapolate(theta, imbalance_.data(), previous_imbalance_.data(), width);
    team_.for_ranges(previous_weights_.size(), kGrain, [&](size_t begin, size_t end) {
      extrapolate(theta, &solution_.weights[begin], &previous_weights_[begin], end - begin);
    });
    team_.for_ranges(swept.size(), grain_for(4 * width), [&](size_t begin, size_t end) {
      for (const size_t i : swept.subspan(begin, end - begin)) {
        const size_t at = i * width;
        if (extrapolate(theta, &solution_.duals[at], &previous_duals_[at], width)) moved(i);
      }
    });
  }

 private:
  static constexpr size_t kGrain = 1 << 16;

  // `gain` is the rise of the dual objective since the last push.
  void judge(Sums gain) {
    best_gain_ = max(best_gain_, gain);
    const Sums dwindled = 0.005 * best_gain_;
    age_ = if_less(gain, 0, 1, if_less(gain, dwindled, max(age_ / 3, Sums(1)), age_ + 1));
    best_gain_ = if_less(gain, dwindled, max(gain, Sums(0)), best_gain_);
  }

  // Returns whether anything moved.
  SOFTMARGIN_INLINE static bool extrapolate(Group theta, Real* values, Real* previous,
                                            size_t size) {
    Group farthest = 0;
    for (size_t at = 0; at < size; at += Loss::kGroup) {
      const Group now = Group::load(values + at), step = theta * (now - Group::load(previous + at));
      now.store(previous + at);
      (now + step).store(values + at);
      farthest = max(farthest, abs(step));
    }
    return farthest.any_nonzero();
  }

  static Sums by_machine(Group terms) {
    if constexpr (Loss::kMachines == 1) {
      return terms.sum();
    } else {
      return terms.template as<double>();
    }
  }

  // Adds up range_sum(begin, end), on all threads.
  template <class F>
  Sums sum_over(size_t count, size_t grain, F range_sum) const {
    const auto add = [&](size_t begin, size_t end, double* sum) {
      range_sum(begin, end).store(sum);
    };
    return Sums::load(team_.sum_ranges(count, count / grain, Loss::kMachines, add).data());
  }

  // The rise of Σ_i −loss*(−β_i), less that of the lone features' half squared norm.
  Sums rows_gain(std::span<const uint32_t> swept) const {
    const size_t width = loss_.width();
    return sum_over(swept.size(), grain_for(4 * width + 32), [&](size_t begin, size_t end) {
      Buffer<Real> scores(width);
      const auto credit = [&](const Example& example, const Real* duals) SOFTMARGIN_INLINE {
        const auto half_lone_norm = static_cast<Real>(example.lone_norm / 2);
        for (size_t k = 0; k < width; k += Loss::kGroup) {
          (half_lone_norm * Group::load(duals + k)).store(&scores[k]);
        }
        return loss_.terms(example, scores.data(), duals).credit.template as<double>();
      };
      Sums gain = 0;
      for (const size_t i : swept.subspan(begin, end - begin)) {
        gain += credit(problem_.examples[i], &solution_.duals[i * width]) -
                credit(problem_.examples[i], &previous_duals_[i * width]);
      }
      return gain;
    });
  }

  // The rise of ½‖W‖².
  Sums weights_cost() const {
    const size_t groups = previous_weights_.size() / Loss::kGroup;
    return sum_over(groups, kGrain / Loss::kGroup, [&](size_t begin, size_t end) {
      Group sum = 0;
      for (size_t at = begin * Loss::kGroup; at < end * Loss::kGroup; at += Loss::kGroup) {
        const Group now = Group::load(&solution_.weights[at]);
        const Group before = Group::load(&previous_weights_[at]);
        sum += (now - before) * (now + before);
      }
      return by_machine(sum) / 2;
    });
  }

  // The rise of multipliers · Σβ + ½ ρ ‖Σβ‖².
  Sums imbalance_cost(const Buffer<Real>& multipliers, Real rho) const {
    Group sum = 0;
    for (size_t k = 0; k < loss_.width(); k += Loss::kGroup) {
      const Group now = Group::load(&imbalance_[k]), before = Group::load(&previous_imbalance_[k]);
      sum += (now - before) * (Group::load(&multipliers[k]) + rho / 2 * (now + before));
    }
    return by_machine(sum);
  }

  const Problem& problem_;
  const Loss& loss_;
  Solution<Real>& solution_;
  Buffer<Real>& imbalance_;
  Team& team_;
  Buffer<Real> previous_weights_, previous_duals_, previous_imbalance_;
  Sums age_ = 3, best_gain_ = 0;
  int64_t pushes_ = 0;
};

}  // namespace softmargin
