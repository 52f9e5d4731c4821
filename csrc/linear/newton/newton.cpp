#include "linear/newton/newton.hpp"

#include <array>

#include "base/row_ops.hpp"
#include "linear/losses/crammer_singer_loss.hpp"
#include "linear/losses/hinge_loss.hpp"
#include "linear/losses/insensitive_loss.hpp"
#include "linear/newton/hessian.hpp"
#include "linear/newton/sample.hpp"

namespace softmargin {
namespace {

constexpr double kDoubleEpsilon = std::numeric_limits<double>::epsilon();

template <class Loss>
class Newton {
 public:
  // `sigma` is one that the weights are known to suit, or 0.
  Newton(const Problem& problem, const Loss& loss, Solution<double>& solution, double epsilon,
         double sigma, Team& team)
      : design_(problem, loss.width(), team),
        examples_(design_.centred_examples()),
        problem_{problem.x, examples_, problem.options},
        loss_(loss),
        solution_(solution),
        epsilon_(epsilon),
        team_(team),
        hessian_(design_, loss.outputs(), team),
        table_(design_.table_size()),
        centres_(solution.duals.size()),
        scores_(solution.duals.size()),
        score_changes_(solution.duals.size()) {
    std::copy_n(solution.weights.data(), last_row(), table_.data());
    const std::vector<double> shifts = design_.scores_at_origin(table_.data());
    for (size_t k = 0; k < width(); ++k)
      table_[last_row() + k] = solution.intercepts[k] - shifts[k];
    score_all(table_, scores_);
    move_centres();
    choose_sigma();
    // The duals are still to be found, so enough rows must be free to show where the kink lies.
    sigma_ = std::clamp(loss.is_smooth() ? sigma : std::min(sigma, 5.0), sigma_, largest_sigma_);
  }

  NewtonRun run(int64_t max_steps, const Allowance& allowance,
                const std::function<void(double)>& report) {
    const double tol = problem_.options.tol;
    NewtonRun run;
    for (;; ++run.steps) {
      // The start is judged as it was given, so that a warm one can end at once.
      const bool is_start = run.steps == 0;
      if (!is_start) update_duals();
      const Objectives now = objectives();
      find_gradient();

      const double estimate = (now.row_gap + inner(gradient_, gradient_) / 2) / now.primal;
      report(estimate);
      run.stalled = idle_rounds_ >= kMaxIdleRounds;
      const bool must_end =
          run.steps >= max_steps || run.stalled || (!is_start && allowance.expired());
      if (must_end || !(estimate > tol) || now.errors == 0 || problem_.hard_margin()) {
        run.certificate = audit();
        run.stalled |= epsilon_ > kDoubleEpsilon && run.certificate.is_blurred(tol);
        if (must_end || run.stalled || run.certificate.gap <= tol || run.certificate.inseparable)
          break;
      }
      if (is_start || begin_round_if_due(now, estimate)) {
        update_duals();
        find_gradient();
      }
      take_step(allowance);
    }
    std::copy_n(table_.data(), last_row(), solution_.weights.data());
    solution_.intercepts = design_.scores_at_origin(table_.data());
    return run;
  }

  double sigma() const { return sigma_; }

 private:
  static constexpr int kLongestRound = 30, kMaxIdleRounds = 20;

  struct Objectives {
    double primal;
    double row_gap;   // Σ_i (loss_i − credit_i): the gap that minimising ψ cannot close
    double movement;  // Σ_i ‖β_i − c_i‖² / σ_i
    double errors;    // rows on the wrong side
  };

  // Moves the centres once ψ is minimal beside the proximal step that it stands for. A larger
  // σ needs fewer rounds but makes each harder, so it grows faster after an easy one. It also
  // magnifies the rounding error of the scores, so it shrinks when only that is left.
  bool begin_round_if_due(const Objectives& now, double estimate) {
    ++steps_in_round_;
    const bool is_noise = !(decrement_ > 1e-15 * now.primal);
    const bool is_too_smooth =
        now.row_gap > std::min(problem_.options.tol, estimate) * now.primal / 4;
    if (steps_in_round_ > kLongestRound && std::isfinite(sigma_)) {
      sigma_ /= 10;
      steps_in_round_ = 0;
      return true;
    }
    if (!is_noise && !(is_too_smooth && decrement_ <= 0.05 * now.movement)) return false;

    const double old_sigma = sigma_;
    if (is_too_smooth) {
      const double growth = steps_in_round_ <= 3 ? 10 : steps_in_round_ <= 8 ? 3 : 1.5;
      sigma_ = std::min(growth * sigma_, largest_sigma_);
    } else if (idle_rounds_ >= 2) {
      sigma_ = largest_sigma_ = std::min(sigma_, 1e2) / 10;
    }
    const bool progressed = sigma_ > old_sigma || estimate < 0.9 * least_estimate_;
    idle_rounds_ = progressed ? 0 : idle_rounds_ + 1;
    least_estimate_ = std::min(least_estimate_, estimate);
    steps_in_round_ = 0;
    move_centres();
    return true;
  }

  size_t width() const { return loss_.width(); }
  size_t last_row() const { return design_.features() * width(); }
  double* duals_of(size_t i) { return &solution_.duals[i * width()]; }

  // The inner product that the regulariser ½‖W‖² + ½ penalty · b² belongs to.
  double penalised_inner(const Buffer<double>& a, const Buffer<double>& b) const {
    return contiguous_dot<double>(a.data(), b.data(), last_row()) +
           problem_.intercept_penalty() *
               contiguous_dot<double>(&a[last_row()], &b[last_row()], width());
  }

  // row(i, scratch, sums) adds to `size` sums. The scratch has room for two rows of scores.
  template <size_t Size, class F>
  std::array<double, Size> sum_examples(F row) {
    const size_t count = examples_.size(), parts = std::min<size_t>(count * width() / 4096, 16);
    const auto totals =
        team_.sum_ranges(count, parts, Size, [&](size_t begin, size_t end, double* out) {
          Buffer<double> scratch(2 * width());
          std::array<double, Size> sums{};
          for (size_t i = begin; i < end; ++i) row(i, scratch.data(), sums);
          std::copy(sums.begin(), sums.end(), out);
        });
    std::array<double, Size> result;
    std::copy_n(totals.data(), Size, result.begin());
    return result;
  }

  // σ_i = σ · weight_i. It starts at a multiple of coordinate descent's step, 1 / ‖x‖², or at
  // the 1 that carries β across its range as the margin crosses its own.
  void choose_sigma() {
    double norms = 0, weights = 0;
    for (const Example& example : examples_) {
      norms += problem_.weight_of(example) * example.norm;
      weights += problem_.weight_of(example);
    }
    mean_weight_ = weights / examples_.size();
    mean_norm_ = norms > 0 ? norms / weights : 1;
    const double natural = 1 / (mean_norm_ * mean_weight_);
    if (problem_.hard_margin()) {
      sigma_ = 10 * natural;
      largest_sigma_ = 1e14 * natural;
    } else {
      sigma_ = std::min(1.0, 100 * natural);
      largest_sigma_ = std::clamp(1e3 * natural, 1e6, 1e9);
      if (loss_.is_smooth() && sigma_ >= 1) sigma_ = largest_sigma_ = kInfinity<double>;
    }
  }

  double curvature_of(const Example& example) const {
    return 1 / (sigma_ * problem_.weight_of(example)) + example.lone_norm;
  }

  void move_centres() { std::copy_n(solution_.duals.data(), centres_.size(), centres_.data()); }

  void score_all(const Buffer<double>& table, Buffer<double>& scores) {
    const std::vector<double> offsets = design_.scores_at_origin(table.data());
    team_.for_ranges(examples_.size(), grain_for(design_.row_cost()),
                     [&](size_t begin, size_t end) {
                       for (size_t i = begin; i < end; ++i) {
                         design_.multiply(i, table.data(), &scores[i * width()]);
                         for (size_t k = 0; k < width(); ++k) scores[i * width() + k] += offsets[k];
                       }
                     });
  }

  // β_i, at a distance t along the search direction.
  SOFTMARGIN_INLINE void maximise_row(size_t i, double t, double* scratch, double* duals) const {
    const Example& example = examples_[i];
    const size_t at = i * width();
    for (size_t k = 0; k < width(); ++k) {
      scratch[k] =
          scores_[at + k] + t * score_changes_[at + k] + example.lone_norm * centres_[at + k];
    }
    loss_.step(example, curvature_of(example), scratch, &centres_[at], duals);
  }

  SOFTMARGIN_INLINE void full_scores(size_t i, double* scores) {
    for (size_t k = 0; k < width(); ++k) {
      scores[k] = scores_[i * width() + k] + examples_[i].lone_norm * duals_of(i)[k];
    }
  }

  void update_duals() {
    sum_examples<1>(
        [&](size_t i, double* scratch, auto&) { maximise_row(i, 0, scratch, duals_of(i)); });
  }

  Objectives objectives() {
    const auto [loss, row_gap, errors, lone, movement] =
        sum_examples<5>([&](size_t i, double* scores, auto& sums) {
          const Example& example = examples_[i];
          full_scores(i, scores);
          const auto terms = loss_.terms(example, scores, duals_of(i));
          sums[0] += terms.loss[0];
          sums[1] += std::abs(terms.loss[0] - terms.credit[0]);
          sums[2] += terms.margin[0] <= 0;
          for (size_t k = 0; k < width(); ++k) {
            const double dual = duals_of(i)[k], moved = dual - centres_[i * width() + k];
            sums[3] += example.lone_norm * dual * dual;
            sums[4] += moved * moved / problem_.weight_of(example);
          }
        });
    squared_norm_ = penalised_inner(table_, table_) + lone;
    return {squared_norm_ / 2 + loss, row_gap, movement / sigma_, errors};
  }

  void find_gradient() {
    gradient_ = design_.sum_rows(examples_.size(), [&](size_t i, double* factors) {
      for (size_t k = 0; k < width(); ++k) factors[k] = -duals_of(i)[k];
      return i;
    });
    for (size_t at = 0; at < gradient_.size(); ++at) {
      gradient_[at] += (at < last_row() ? 1 : problem_.intercept_penalty()) * table_[at];
    }
  }

  Certificate audit() {
    score_all(table_, scores_);
    const std::vector<double> no_intercepts(width());
    const ScoreRounding<Loss> rounding(design_.problem(), table_.data(),
                                       design_.scores_at_origin(table_.data()), epsilon_,
                                       term_sizes_);
    const GapSums gap_sums = sum_row_gaps(
        problem_, loss_, solution_.duals.data(), no_intercepts.data(), rounding, team_,
        [&](size_t i, double* scores) { full_scores(i, scores); }, [](size_t, auto) {})[0];
    double residual = contiguous_dot<double>(gradient_.data(), gradient_.data(), last_row());
    for (size_t at = last_row(); at < gradient_.size() && problem_.intercept_penalty() > 0; ++at) {
      residual += gradient_[at] * gradient_[at] / problem_.intercept_penalty();
    }
    const auto certificate =
        certify(problem_, gap_sums, squared_norm_, std::sqrt(residual), epsilon_);
    if (term_sizes_ == TermSizes::summed || !certificate.is_doubtful(problem_.options.tol)) {
      return certificate;
    }
    term_sizes_ = TermSizes::summed;
    return audit();
  }

  FreeSets find_free_sets() {
    FreeSets found;
    found.zero_sum = Loss::kZeroSum;
    for (size_t i = 0; i < examples_.size(); ++i) {
      const size_t begin = found.outputs.size();
      loss_.free_set(examples_[i], duals_of(i), found.outputs);
      if (found.outputs.size() == begin) continue;
      const double weight = 1 / (curvature_of(examples_[i]) + loss_.softness(examples_[i]));
      found.sets.push_back({i, weight, begin, found.outputs.size()});
    }
    return found;
  }

  void take_step(const Allowance& allowance) {
    // A free intercept has no curvature while no row is free, so it is lent a little.
    const double sigma = problem_.hard_margin() ? sigma_ : std::min(sigma_, 1.0);
    const double lent = 1e-3 * std::min(sigma * mean_weight_, 1 / mean_norm_);
    const double ridge = problem_.intercept_penalty() > 0 ? problem_.intercept_penalty() : lent;
    Buffer<double> direction = hessian_.solve(find_free_sets(), ridge, gradient_, allowance);
    for (size_t at = 0; at < direction.size(); ++at) direction[at] = -direction[at];
    const double first_slope = inner(gradient_, direction);
    decrement_ = 0;
    if (!(first_slope < 0 && std::isfinite(first_slope))) return;

    score_all(direction, score_changes_);
    const double t = search_line(direction, first_slope);
    for (size_t at = 0; at < table_.size(); ++at) table_[at] += t * direction[at];
    for (size_t at = 0; at < scores_.size(); ++at) scores_[at] += t * score_changes_[at];
    // A step cut short by a kink does not show that ψ is near its minimum.
    decrement_ = -first_slope * std::max(t, 0.3);
  }

  // The slope of ψ along the line rises and is piecewise linear. This finds a point near its
  // root by false position, with the Illinois rule to keep both ends moving.
  double search_line(const Buffer<double>& direction, double first_slope) {
    const double curvature = penalised_inner(direction, direction);
    const auto slope_at = [&](double t) {
      const auto [rows_gain] = sum_examples<1>([&](size_t i, double* scratch, auto& sums) {
        double* moved = scratch + width();
        maximise_row(i, t, scratch, moved);
        for (size_t k = 0; k < width(); ++k) {
          sums[0] += (moved[k] - duals_of(i)[k]) * score_changes_[i * width() + k];
        }
      });
      return first_slope + t * curvature - rows_gain;
    };

    double low = 0, low_slope = first_slope, high = kInfinity<double>, high_slope = 0, t = 1;
    for (int trial = 0, last_side = 0; trial < 60; ++trial) {
      const double slope = slope_at(t);
      if (slope <= -1e-6 * first_slope && slope >= 0.1 * first_slope) return t;
      if (slope < 0) {
        if (last_side < 0) high_slope /= 2;
        low = t, low_slope = slope, last_side = -1;
      } else {
        if (last_side > 0) low_slope /= 2;
        high = t, high_slope = slope, last_side = 1;
      }
      t = std::isinf(high) ? 2 * t : low + (high - low) * low_slope / (low_slope - high_slope);
      if (!(low < t && t < high) || (trial % 3 == 2 && std::isfinite(high))) {
        t = low > 0 ? std::sqrt(low * high) : std::min(t > 0 ? t : high, high / 100);
      }
    }
    return low;
  }

  Design design_;
  std::vector<Example> examples_;
  Problem problem_;
  const Loss& loss_;
  Solution<double>& solution_;
  double epsilon_;
  Team& team_;
  HessianSolver hessian_;
  Buffer<double> table_, gradient_;
  Buffer<double> centres_, scores_, score_changes_;  // examples × width
  double sigma_ = 0, largest_sigma_ = 0, mean_weight_ = 0, mean_norm_ = 0;
  int steps_in_round_ = 0, idle_rounds_ = 0;
  double least_estimate_ = kInfinity<double>;
  double squared_norm_ = 0;
  TermSizes term_sizes_ = TermSizes::bounded;
  double decrement_ = kInfinity<double>;  // about twice what the last step gained
};

// Sets the weights to those of a sample of a tall problem, which leaves few steps to take on all
// its rows. Returns the σ that the sample reached, or 0 if there was none.
template <class Loss>
double start_from_sample(const Problem& problem, const Loss& loss, Solution<double>& solution,
                         Team& team, const Allowance& allowance) {
  constexpr int64_t kMaxSteps = 100;
  if (!is_tall(problem, loss.outputs())) return 0;
  const std::vector<Example> examples = sample_of(problem);
  if (2 * examples.size() > problem.examples.size()) return 0;

  LinearOptions rough = problem.options;
  rough.tol = 0.03;
  const Problem sample{problem.x, examples, rough};
  Solution<double> start(sample, loss.width());
  start.intercepts = solution.intercepts;
  const double sigma = start_from_sample(sample, loss, start, team, allowance);
  Newton<Loss> newton(sample, loss, start, kDoubleEpsilon, sigma, team);
  newton.run(kMaxSteps, allowance, [](double) {});
  solution.weights = std::move(start.weights);
  solution.intercepts = start.intercepts;
  return newton.sigma();
}

}  // namespace

template <class Loss>
NewtonRun run_newton(const Problem& problem, const Loss& loss, Solution<double>& solution,
                     int64_t max_steps, double epsilon, Team& team, Allowance& allowance) {
  const bool is_cold = std::ranges::all_of(std::span(solution.duals.data(), solution.duals.size()),
                                           [](double dual) { return dual == 0; });
  const double sigma =
      is_cold && max_steps > 0 ? start_from_sample(problem, loss, solution, team, allowance) : 0;
  return Newton<Loss>(problem, loss, solution, epsilon, sigma, team)
      .run(max_steps, allowance, [&](double gap) { allowance.report(gap, problem.options.tol); });
}

template NewtonRun run_newton(const Problem&, const HingeLoss<double, 1>&, Solution<double>&,
                              int64_t, double, Team&, Allowance&);
template NewtonRun run_newton(const Problem&, const InsensitiveLoss<double>&, Solution<double>&,
                              int64_t, double, Team&, Allowance&);
template NewtonRun run_newton(const Problem&, const CrammerSingerLoss<double>&, Solution<double>&,
                              int64_t, double, Team&, Allowance&);

double newton_cost(const Problem& problem, size_t outputs, bool smooth) {
  const double rows = problem.examples.size(), pass = rows * (problem.x.mean_row_size() + 32);
  const double free_sets = rows * (smooth ? 0.5 : 0.15);
  const double steps = (smooth ? 8 : 30) / (is_tall(problem, outputs) ? 3.0 : 1.0);
  const double direct = HessianSolver::factorisation_cost(problem, outputs, free_sets) / pass;
  const double passes = smooth ? 2 : 4;  // A kink makes the line search longer.
  return steps * (passes + std::min(direct, 30.0));
}

}  // namespace softmargin
