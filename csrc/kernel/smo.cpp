#include "kernel/smo.hpp"

#include <cmath>

#include "kernel/block_solver.hpp"
#include "kernel/working_set.hpp"

namespace softmargin {
namespace {

using Variables = std::span<Variable>;

constexpr size_t kSmallestCapacity = 480;  // of a working set

// What the single- and double-precision stages share.
struct Search {
  Search(const Context& context, Variables variables, int64_t steps)
      : context(context), all(variables), steps(steps) {
    context.source.sort(all);
    for (int32_t id = 0; Variable& v : all) {
      v.id = id++;
      v.last_chosen = -1;
      groups = std::max(groups, v.group + 1);
    }
    measure_load();
  }

  const Context& context;
  Variables all;
  int64_t steps;
  bool hard_margin = std::isinf(all.front().upper - all.front().lower);
  bool shows_progress = true;
  int groups = 1;
  int32_t working_sets = 0;
  double load = 0, peak_load = 0;  // the peak is since the gradients were last computed afresh
  std::optional<Stop> stop = {};

  void measure_load() {
    load = 0;
    for (const Variable& v : all) load += context.load_of(v.row, v.beta);
    peak_load = std::max(peak_load, load);
  }
};

// ‖w‖² = βᵀKβ
double squared_norm_of(std::span<const Variable> variables) {
  double sum = 0;
  for (const Variable& v : variables) sum += v.beta * (v.target - v.gradient);
  return sum;
}

// Moves the variables that are not pinned to the front, and returns how many they are.
size_t gather_unpinned(Variables variables, const Extremes& extremes, double margin) {
  const auto is_unpinned = [&](const Variable& v) { return !extremes.pins(v, margin); };
  return std::ranges::stable_partition(variables, is_unpinned).begin() - variables.begin();
}

// Regression has two variables on each row, whose kernel values need computing only once.
class RowMerger {
 public:
  explicit RowMerger(const Search& search) {
    const Formulation formulation = search.context.options.formulation;
    if (formulation != Formulation::regression && formulation != Formulation::nu_regression) return;
    positions_.resize(search.context.source.rows());
  }

  bool merges() const { return !positions_.empty(); }

  // Lists the row unless `rows` has it, and returns its position there.
  size_t list(int32_t row, std::vector<int32_t>& rows) {
    if (positions_[row] < rows.size() && rows[positions_[row]] == row) return positions_[row];
    positions_[row] = rows.size();
    rows.push_back(row);
    return rows.size() - 1;
  }

  Terms merge(const Terms& terms) {
    std::vector<int32_t> rows;
    std::vector<double> factors(terms.rows.size());
    for (size_t s = 0; s < factors.size(); ++s)
      factors[list(terms.rows[s], rows)] += terms.factors[s];
    Terms merged;
    for (size_t s = 0; s < rows.size(); ++s) merged.add(rows[s], factors[s]);
    return merged;
  }

 private:
  std::vector<uint32_t> positions_;
};

template <class Real>
class Smo {
 public:
  Smo(Search& search, std::unique_ptr<KernelMatrix<Real>> kernel)
      : search_(search), context_(search.context), kernel_(std::move(kernel)), merger_(search) {}

  // The rounding error of a gradient on the worst row.
  double noise_at(double load) const {
    return Context::noise<Real>(context_.source.space().largest_target_error(), load);
  }

  // The same, leaving out rows that are clear of any violation, as a wild one often is.
  double noise(Variables variables, const Extremes& extremes, double negligible) const {
    const double bound = noise_at(search_.load);
    // The bound is generous, and single precision makes headway until one set's own error matters.
    if (!kIsExact) return std::clamp(32 * noise_at(last_load_), bound / 100, bound);
    if (bound <= negligible) return bound;
    double worst = 0;
    for (const Variable& v : variables) {
      const double own =
          Context::noise<Real>(context_.source.space().target_error(v.row), search_.load);
      if (!extremes.pins(v, kNoiseBound * own)) worst = std::max(worst, own);
    }
    return worst;
  }

  // Solves for these variables with all others fixed. They are in order of id.
  void solve(Variables variables, double tol) {
    // A start can be noisier than the solution, so the exact stage tries on for a little.
    for (int blind_tries = kIsExact ? 3 : 0; !search_.stop;) {
      const Extremes extremes(variables);
      const double violation = extremes.violation();
      const double error = noise(variables, extremes, tol / 100);
      if (violation <= tol || (violation <= error && blind_tries-- == 0)) return;
      if (search_.shows_progress)
        context_.allowance.report(violation / 2, context_.options.tol / 2);

      if (violation > error && should_shrink(variables, extremes)) {
        const size_t active = gather_unpinned(variables, extremes, 0);
        const bool has_moved = solve_front(variables, active, std::max(tol, violation / 300));
        std::ranges::inplace_merge(variables, variables.begin() + active, {}, &Variable::id);
        if (!has_moved) return;
      } else if (!improve(variables, extremes,
                          std::max(0.9 * tol, violation > error ? error / 2 : 0))) {
        return;
      }
    }
  }

  // Solves for the first `count` variables, and then brings the others' gradients up to date.
  // Returns whether any moved.
  bool solve_front(Variables variables, size_t count, double tol) {
    const Variables front = variables.first(count);
    std::vector<double> before;
    for (const Variable& v : front) before.push_back(v.beta);
    solve(front, tol);

    Terms changes;
    for (size_t at = 0; at < count; ++at) changes.add(front[at].row, front[at].beta - before[at]);
    subtract(variables.subspan(count), changes);
    return !changes.rows.empty();
  }

  // Computes gradients afresh, and returns the largest correction.
  double refresh(Variables variables) {
    Terms support;
    std::vector<const Variable*> by_id(search_.all.size());
    for (const Variable& v : search_.all) by_id[v.id] = &v;
    for (const Variable* v : by_id) support.add(v->row, v->beta);
    std::vector<double> old;
    for (Variable& v : variables) old.push_back(std::exchange(v.gradient, v.target));
    subtract(variables, support);
    double correction = 0;
    for (size_t at = 0; at < old.size(); ++at) {
      correction = std::max(correction, std::abs(variables[at].gradient - old[at]));
    }
    return correction;
  }

 private:
  static constexpr bool kIsExact = std::is_same_v<Real, double>;

  size_t capacity() const {
    const bool is_cheap = context_.source.space().is_narrow() && !kIsExact;
    return !is_cheap ? kSmallestCapacity : search_.all.size() > 5000 ? 960 : 672;
  }

  bool should_shrink(Variables variables, const Extremes& extremes) const {
    if (!context_.options.shrinking || search_.hard_margin) return false;
    const auto is_pinned = [&](const Variable& v) { return extremes.pins(v, 0); };
    return variables.size() > capacity() &&
           4 * std::ranges::count_if(variables, is_pinned) >= std::ssize(variables);
  }

  // Each variable's entry of K · terms.
  std::vector<double> products(Variables variables, const Terms& terms) {
    std::vector<int32_t> rows;
    rows.reserve(variables.size());
    if (!merger_.merges()) {
      for (const Variable& v : variables) rows.push_back(v.row);
      return kernel_->multiply(rows, terms);
    }
    const Terms sources = merger_.merge(terms);
    std::vector<uint32_t> positions(variables.size());
    for (size_t at = 0; at < variables.size(); ++at)
      positions[at] = merger_.list(variables[at].row, rows);
    auto sums = kernel_->multiply(rows, sources);
    if (rows.size() == variables.size()) return sums;
    std::vector<double> by_variable(variables.size());
    for (size_t at = 0; at < variables.size(); ++at) by_variable[at] = sums[positions[at]];
    return by_variable;
  }

  void subtract(Variables variables, const Terms& changes) {
    if (changes.rows.empty()) return;
    const auto sums = products(variables, changes);
    for (size_t at = 0; at < variables.size(); ++at) variables[at].gradient -= sums[at];
  }

  // Only the RBF kernel's values say how near rows are, and wide rows are all about equally far.
  bool needs_neighbourhood(Variables variables) const {
    const FeatureSpace& space = context_.source.space();
    return space.kernel().kind == KernelKind::rbf && space.is_narrow() &&
           std::cmp_greater(count_free(variables), 4 * capacity());
  }

  std::vector<size_t> choose(Variables variables, const Extremes& extremes) {
    const int32_t number = ++search_.working_sets;
    if (!needs_neighbourhood(variables))
      return choose_working_set(variables, extremes, search_.groups, capacity(), number);
    const auto nearness = [&](std::span<const size_t> positions) {
      Terms seeds;
      for (const size_t at : positions) seeds.add(variables[at].row, 1);
      return products(variables, seeds);
    };
    return choose_neighbourhood(variables, extremes, search_.groups, capacity(), number, nearness);
  }

  // Solves one working set. Returns false if rounding let nothing move.
  bool improve(Variables variables, const Extremes& extremes, double tol) {
    const auto positions = choose(variables, extremes);
    std::vector<Variable> chosen;
    std::vector<int32_t> rows;
    for (const size_t at : positions) {
      chosen.push_back(variables[at]);
      rows.push_back(variables[at].row);
    }
    inner_.resize(chosen.size(), search_.groups);
    kernel_->block(rows, inner_.block(), inner_.stride());

    const bool is_whole = chosen.size() == variables.size();
    const double loose = extremes.violation() * (is_whole ? 1e-4 : 0.02);
    const int64_t steps_left = context_.max_steps(search_.all.size()) - search_.steps;
    search_.steps +=
        inner_.solve(chosen, std::max(tol, loose), std::min<int64_t>(steps_left, 20 * capacity()));

    last_load_ = 0;
    Terms changes;
    std::vector<double> sums(is_whole ? inner_.stride() : 0);
    for (size_t k = 0; k < chosen.size(); ++k) {
      const double old = std::exchange(variables[positions[k]].beta, chosen[k].beta);
      changes.add(chosen[k].row, chosen[k].beta - old);
      search_.load +=
          context_.load_of(chosen[k].row, chosen[k].beta) - context_.load_of(chosen[k].row, old);
      last_load_ += context_.load_of(chosen[k].row, chosen[k].beta - old);
      if (!is_whole || chosen[k].beta == old) continue;
      add_scaled(DenseRow<Real>{inner_.block() + k * sums.size(), sums.size()},
                 Pack<double, 1>(chosen[k].beta - old), sums.data(), 1);
    }
    if (is_whole) {  // The block has all the values that the gradients need.
      for (size_t k = 0; k < variables.size(); ++k) variables[k].gradient -= sums[k];
    } else {
      subtract(variables, changes);
    }
    search_.peak_load = std::max(search_.peak_load, search_.load);
    if (search_.load < 1e-6 * search_.peak_load) search_.measure_load();  // It has lost its digits.
    search_.stop = context_.limit_reached(search_.steps, search_.all.size());
    if (search_.hard_margin && !changes.rows.empty()) rescale();
    return !changes.rows.empty();
  }

  void rescale() {
    const auto [least, most] = std::ranges::minmax(search_.all, {}, &Variable::target);
    const double unit = (most.target - least.target) / 2;  // 1 for classes
    double gain = 0;
    for (const Variable& v : search_.all) gain += v.target * v.beta;
    const auto scale = context_.hard_margin_scale(gain, squared_norm_of(search_.all), unit);
    if (!scale) search_.stop = Stop::inseparable;
    if (scale.value_or(1) == 1) return;
    for (Variable& v : search_.all) {
      v.beta *= *scale;
      v.gradient = v.target - *scale * (v.target - v.gradient);
    }
    search_.measure_load();
  }

  Search& search_;
  const Context& context_;
  std::unique_ptr<KernelMatrix<Real>> kernel_;
  RowMerger merger_;
  BlockSolver<Real> inner_;
  double last_load_ = 0;  // of the last working set's changes
};

// Recomputes the gradients that are within `doubt` of a violation, and solves for those
// variables, until the others are all clear of one.
void finish_exactly(Variables all, Smo<double>& exact, double doubt, double tol) {
  for (size_t known = 0;;) {
    const size_t doubtful = gather_unpinned(all.subspan(known), Extremes(all), doubt);
    if (doubtful == 0) return;
    doubt = std::max(doubt, 2 * exact.refresh(all.subspan(known, doubtful)));
    known += doubtful;
    std::ranges::sort(all.first(known), {}, &Variable::id);
    exact.solve_front(all, known, tol);
  }
}

// Null if single precision does not suit the problem.
std::unique_ptr<KernelMatrix<float>> rough_kernel_for(const Search& search) {
  const Variables all = search.all;
  KernelSource& source = search.context.source;
  const auto is_moderate = [](const Variable& v) {
    return v.upper - v.lower < 1e12 && v.upper - v.lower > 1e-12 && std::abs(v.target) < 1e12;
  };
  // A small block of sparse rows takes longer to index than to compute, in either precision.
  const bool is_small = !source.space().is_dense() && all.size() <= kSmallestCapacity;
  if (is_small || !std::ranges::all_of(all, is_moderate)) return nullptr;
  return source.rough(search.context.subproblem);
}

// Returns the KKT violation.
double run_stages(Search& search, double tol) {
  const Variables all = search.all;
  Smo<double> exact(search, search.context.source.exact());
  if (auto rough_kernel = rough_kernel_for(search)) {
    Smo<float> rough(search, std::move(rough_kernel));
    rough.refresh(all);
    rough.solve(all, 0.9 * tol);
    // Checking can take as long again. A generous bound serves if it is tight, or time is up.
    const double doubt = 8 * rough.noise_at(search.load);
    const bool is_sure =
        !search.stop && doubt <= 0.1 * tol && Extremes(all).violation() + doubt <= tol;
    if (is_sure || search.stop == Stop::out_of_time) return Extremes(all).violation() + doubt;
    finish_exactly(all, exact, std::max(doubt, tol), 0.98 * tol);
  } else {
    exact.refresh(all);
    exact.solve(all, 0.98 * tol);
  }

  // Where rounding comes near the tolerance, its sum over many updates may have passed it.
  const auto has_drifted = [&] {
    return exact.noise_at(search.peak_load) * std::sqrt(search.steps + 1) > tol / 100;
  };
  const auto bound = [&] {
    const Extremes extremes(all);
    return extremes.violation() + kNoiseBound * exact.noise(all, extremes, tol / 100);
  };
  for (int round = 1; has_drifted() && search.stop != Stop::out_of_time; ++round) {
    exact.refresh(all);
    search.peak_load = search.load;
    if (round == 4 || search.stop || bound() <= tol) break;
    exact.solve(all, tol / 2);
  }
  return bound();
}

}  // namespace

int64_t solve_roughly(const Context& context, std::span<Variable> variables, double tol) {
  Search search(context, variables, 0);
  search.shows_progress = false;
  const auto solve = [&]<class Real>(std::unique_ptr<KernelMatrix<Real>> kernel) {
    Smo<Real> smo(search, std::move(kernel));
    smo.refresh(variables);
    smo.solve(variables, tol);
  };
  auto rough = rough_kernel_for(search);
  rough ? solve(std::move(rough)) : solve(context.source.exact());
  return search.steps;
}

KernelOutcome solve_dual(const Context& context, std::span<Variable> variables, double tol,
                         int64_t steps_so_far) {
  Search search(context, variables, steps_so_far);
  const double violation = run_stages(search, tol);

  KernelOutcome outcome{.violation = violation,
                        .squared_norm = squared_norm_of(variables),
                        .iterations = search.steps};
  if (search.stop == Stop::inseparable || !(outcome.violation <= tol)) {
    outcome.stop = search.stop.value_or(Stop::stalled);
  }
  // Below a violation of 2, some intercept puts every row on its own side.
  const bool gave_up = outcome.stop == Stop::stalled || outcome.stop == Stop::out_of_iterations;
  if (search.hard_margin && gave_up && !(outcome.violation < 2)) outcome.stop = Stop::no_separator;
  return outcome;
}

std::array<double, 2> gradient_levels(std::span<const Variable> variables) {
  std::array<double, 2> sums = {}, counts = {}, levels;
  bool has_second = false;
  for (const Variable& v : variables) {
    sums[v.group] += v.is_free() ? v.gradient : 0;
    counts[v.group] += v.is_free();
    has_second |= v.group == 1;
  }
  const Extremes extremes(variables);
  for (const int group : {0, 1}) {
    levels[group] = counts[group] > 0 ? sums[group] / counts[group] : extremes.middle(group);
  }
  return {levels[0], levels[has_second]};
}

}  // namespace softmargin
