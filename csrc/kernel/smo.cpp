#include "kernel/smo.hpp"

#include <cmath>
#include <optional>

#include "kernel/block_solver.hpp"
#include "kernel/kernel_matrix.hpp"
#include "kernel/working_set.hpp"

namespace softmargin {
namespace {

using Variables = std::span<Variable>;

// What the single- and double-precision stages share.
struct Search {
  const FeatureSpace& space;
  const Matrix& x;
  const KernelOptions& options;
  Team& team;
  Allowance& allowance;
  Variables all;
  bool hard_margin;
  int64_t most_steps;
  int64_t steps = 0;
  int32_t working_sets = 0;
  double squared_beta = 0;
  std::optional<Stop> stop = {};
};

std::vector<int32_t> rows_of(std::span<const Variable> variables) {
  std::vector<int32_t> rows(variables.size());
  std::ranges::transform(variables, rows.begin(), &Variable::row);
  return rows;
}

// ‖w‖² = βᵀKβ
double squared_norm_of(std::span<const Variable> variables) {
  double sum = 0;
  for (const Variable& v : variables) sum += v.beta * (v.target - v.gradient);
  return sum;
}

// Moves the variables that are not pinned to the front, and returns how many they are.
size_t gather_unpinned(Variables variables, const Extremes& extremes, double margin) {
  size_t count = 0;
  for (Variable& v : variables) {
    if (!extremes.pins(v, margin)) std::swap(v, variables[count++]);
  }
  return count;
}

// Sums of kernel values times changes in β.
struct Terms {
  std::vector<int32_t> rows;
  std::vector<double> factors;

  void add(int32_t row, double factor) {
    if (factor == 0) return;
    rows.push_back(row);
    factors.push_back(factor);
  }
};

template <class Real>
class Smo {
 public:
  explicit Smo(Search& search) : search_(search), kernel_(search.space, search.x, search.team) {}

  // The likely rounding error of a gradient, below which a violation means nothing.
  double noise() const {
    return std::numeric_limits<Real>::epsilon() * search_.space.error_scale() *
           std::sqrt(std::max(search_.squared_beta, 0.0));
  }

  // Solves for these variables with all others fixed. Reorders them.
  void solve(Variables variables, double tol) {
    while (!search_.stop) {
      const Extremes extremes(variables);
      const double violation = extremes.violation();
      if (violation <= std::max(tol, noise())) return;
      search_.allowance.report(violation / 2, search_.options.tol / 2);

      if (should_shrink(variables, extremes)) {
        const size_t active = gather_unpinned(variables, extremes, 0);
        solve_front(variables, active, std::max(tol, violation / 20));
      } else if (!improve(variables, extremes, tol)) {
        return;
      }
    }
  }

  // Solves for the first `count` variables, and then brings the others' gradients up to date.
  void solve_front(Variables variables, size_t count, double tol) {
    const Variables front = variables.first(count);
    std::vector<std::pair<int32_t, double>> before;
    for (const Variable& v : front) before.emplace_back(v.id, v.beta);
    solve(front, tol);

    now_.resize(search_.all.size());
    for (const Variable& v : front) now_[v.id] = &v;
    Terms changes;
    for (const auto& [id, beta] : before) changes.add(now_[id]->row, now_[id]->beta - beta);
    subtract(variables.subspan(count), changes);
  }

  // Computes gradients afresh, and returns the largest correction.
  double refresh(Variables variables) {
    Terms support;
    for (const Variable& v : search_.all) support.add(v.row, v.beta);
    const auto sums = kernel_.multiply(rows_of(variables), support.rows, support.factors);
    double correction = 0;
    for (size_t at = 0; at < variables.size(); ++at) {
      const double fresh = variables[at].target - sums[at];
      correction =
          std::max(correction, std::abs(fresh - std::exchange(variables[at].gradient, fresh)));
    }
    return correction;
  }

 private:
  size_t capacity() const { return search_.all.size() > 5000 ? 960 : 480; }

  bool should_shrink(Variables variables, const Extremes& extremes) const {
    if (!search_.options.shrinking || search_.hard_margin || variables.size() <= capacity())
      return false;
    const auto pinned =
        std::ranges::count_if(variables, [&](const Variable& v) { return extremes.pins(v, 0); });
    return 4 * pinned >= std::ssize(variables);
  }

  void subtract(Variables variables, const Terms& changes) {
    const auto sums = kernel_.multiply(rows_of(variables), changes.rows, changes.factors);
    for (size_t at = 0; at < variables.size(); ++at) variables[at].gradient -= sums[at];
  }

  // Solves one working set. Returns false if rounding let nothing move.
  bool improve(Variables variables, const Extremes& extremes, double tol) {
    const auto positions =
        choose_working_set(variables, extremes, capacity(), ++search_.working_sets);
    std::vector<Variable> chosen;
    for (const size_t at : positions) chosen.push_back(variables[at]);
    inner_.resize(chosen.size());
    kernel_.block(rows_of(chosen), inner_.block(), inner_.stride());

    const bool is_whole = chosen.size() == variables.size();
    const double loose = extremes.violation() * (is_whole ? 1e-4 : 0.05);
    const int64_t most_steps =
        std::min<int64_t>(search_.most_steps - search_.steps, 20 * capacity());
    const int64_t steps =
        inner_.solve(chosen, std::max({0.9 * tol, noise() / 2, loose}), most_steps);
    search_.steps += steps;

    Terms changes;
    for (size_t k = 0; k < chosen.size(); ++k) {
      const double old = std::exchange(variables[positions[k]].beta, chosen[k].beta);
      changes.add(chosen[k].row, chosen[k].beta - old);
      search_.squared_beta += chosen[k].beta * chosen[k].beta - old * old;
    }
    subtract(variables, changes);

    if (search_.hard_margin) rescale();
    if (search_.stop) return true;
    if (search_.steps >= search_.most_steps) search_.stop = Stop::out_of_iterations;
    if (search_.allowance.expired()) search_.stop = Stop::out_of_time;
    return !changes.rows.empty();
  }

  // Without upper bounds, β may be scaled freely. Taking the best scale makes it grow
  // geometrically on inseparable data, where pair steps alone would creep.
  void rescale() {
    double mass = 0;
    for (const Variable& v : search_.all) mass += std::abs(v.beta);
    const double norm = squared_norm_of(search_.all);
    // No separator has a margin wider than 2‖w‖ / mass.
    const double narrowest = kNarrowestMargin * kNarrowestMargin * search_.space.largest_value();
    if (!(4 * norm > narrowest * mass * mass)) {
      search_.stop = Stop::inseparable;
      return;
    }
    const double scale = mass / norm;
    if (scale < 1.01) return;
    for (Variable& v : search_.all) {
      v.beta *= scale;
      v.gradient = v.target - scale * (v.target - v.gradient);
    }
    search_.squared_beta *= scale * scale;
  }

  Search& search_;
  KernelMatrix<Real> kernel_;
  BlockSolver<Real> inner_;
  std::vector<const Variable*> now_;  // by id
};

// Returns the rounding noise that is left in the gradients.
double run_stages(Search& search) {
  const Variables all = search.all;
  const double tol = search.options.tol;
  Smo<double> exact(search);
  if (all.size() <= 1000 || search.hard_margin || !search.space.suits_single_precision()) {
    exact.solve(all, tol);
    return exact.noise();
  }

  Smo<float> rough(search);
  rough.solve(all, 0.9 * tol);
  double doubt = std::max(4 * rough.noise(), tol);
  for (size_t known = 0; !search.stop;) {
    const size_t doubtful = gather_unpinned(all.subspan(known), Extremes(all), doubt);
    if (doubtful == 0) return exact.noise();
    const double correction = exact.refresh(all.subspan(known, doubtful));
    doubt = std::max(doubt, 2 * correction);
    known += doubtful;
    exact.solve_front(all, known, tol);
  }
  return rough.noise();
}

double intercept_of(std::span<const Variable> variables) {
  double sum = 0, count = 0;
  for (const Variable& v : variables) {
    sum += v.is_free() ? v.gradient : 0;
    count += v.is_free();
  }
  const Extremes extremes(variables);
  return count > 0 ? sum / count : (extremes.highest + extremes.lowest) / 2;
}

}  // namespace

DualSolution solve_dual(const FeatureSpace& space, const Matrix& x, std::vector<Variable> variables,
                        const KernelOptions& options, Team& team, Allowance& allowance) {
  const int64_t bound = std::max<int64_t>(10'000'000, 100 * variables.size());
  Search search{space,
                x,
                options,
                team,
                allowance,
                variables,
                std::isinf(variables.front().upper - variables.front().lower),
                options.max_iter < 0 ? bound : options.max_iter};
  for (size_t at = 0; at < variables.size(); ++at) variables[at].id = at;
  const double noise = run_stages(search);

  KernelOutcome outcome{.violation = std::max(Extremes(variables).violation(), noise),
                        .squared_norm = squared_norm_of(variables),
                        .iterations = search.steps};
  if (search.stop == Stop::inseparable || !(outcome.violation <= options.tol)) {
    outcome.stop = search.stop.value_or(Stop::stalled);
  }
  // Below a violation of 2, some intercept puts every row on its own side.
  const bool gave_up = outcome.stop == Stop::stalled || outcome.stop == Stop::out_of_iterations;
  if (search.hard_margin && gave_up && !(outcome.violation < 2)) outcome.stop = Stop::no_separator;
  const double intercept = intercept_of(variables);
  return {std::move(variables), intercept, outcome};
}

}  // namespace softmargin
