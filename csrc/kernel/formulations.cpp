#include "kernel/formulations.hpp"

#include <cmath>
#include <numeric>

#include "kernel/start.hpp"

namespace softmargin {
namespace {

using Variables = std::vector<Variable>;

// A variable in [0, cost] or in [−cost, 0]. With `grouped`, each sign has a sum of its own.
Variable signed_variable(int32_t row, bool is_positive, double cost, double target, bool grouped) {
  return {.row = row,
          .group = grouped && !is_positive,
          .target = target,
          .lower = is_positive ? 0 : -cost,
          .upper = is_positive ? cost : 0};
}

// Brings each group's Σ |β| to this much, by moving the first variables that can.
void fill(Variables& variables, double mass) {
  double left[2] = {mass, mass};
  for (const Variable& v : variables) left[v.group] -= std::abs(v.beta);
  for (Variable& v : variables) {
    const double room = v.upper - v.lower, old = std::abs(v.beta), wanted = old + left[v.group];
    const double size = wanted >= room * (1 - 1e-12) ? room : std::max(wanted, 0.0);
    if (size < room && std::abs(left[v.group]) <= 1e-12 * mass) continue;
    v.beta = v.upper > 0 ? size : -size;
    left[v.group] -= size - old;
  }
}

// Makes Σ β zero, at the expense of free variables if it can. Returns the excess's share of Σ |β|.
double balance(Variables& variables) {
  double excess = 0, total = 0;
  for (const Variable& v : variables) excess += v.beta, total += std::abs(v.beta);
  for (const bool only_free : {true, false}) {
    const auto may_give = [&](const Variable& v) {
      return v.beta * excess > 0 && (!only_free || v.is_free());
    };
    double mass = 0;
    for (const Variable& v : variables) mass += may_give(v) ? v.beta : 0;
    if (mass == 0 || (only_free && excess / mass > 1)) continue;
    for (Variable& v : variables) v.beta *= may_give(v) ? std::max(1 - excess / mass, 0.0) : 1;
    break;
  }
  return excess == 0 ? 0 : std::abs(excess) / total;
}

// Starts from the given duals.
void start_from(Variables& variables, const Terms& start) {
  for (Variable& v : variables) {
    const auto found = std::ranges::lower_bound(start.rows, v.row);
    if (found == start.rows.end() || *found != v.row) continue;
    v.beta = std::clamp(start.factors[found - start.rows.begin()], v.lower, v.upper);
    // Single precision has rounded the bounds.
    if (v.beta > v.upper * (1 - 1e-6)) v.beta = v.upper;
    if (v.beta < v.lower * (1 - 1e-6)) v.beta = v.lower;
  }
}

double total_cost(Rows rows, const Labels& y) {
  return std::accumulate(rows.begin(), rows.end(), 0.0,
                         [&](double sum, int32_t i) { return sum + y.costs[i]; });
}

KernelMachine machine_of(Variables& variables, double intercept, const KernelOutcome& outcome) {
  std::erase_if(variables, [](const Variable& v) { return v.beta == 0; });
  std::ranges::sort(variables, {}, &Variable::row);
  KernelMachine machine{{}, intercept, outcome};
  for (auto v = variables.begin(); v != variables.end();) {
    const int32_t row = v->row;
    double beta = 0;
    for (; v != variables.end() && v->row == row; ++v) beta += v->beta;
    machine.duals.add(row, beta);
  }
  return machine;
}

// As a share of Σ |β|. Times a large kernel value, an imbalance moves the scores.
double harmless_imbalance(const Context& context, const Variables& variables) {
  double mass = 0;
  for (const Variable& v : variables) mass += std::abs(v.beta);
  const double largest_score = mass * context.source.space().largest_value();
  return std::clamp(0.1 * context.options.tol / largest_score, 4e-16, 1e-10);
}

KernelMachine solve(const Context& context, Variables variables, bool sums_to_zero,
                    bool needs_start) {
  const int64_t steps = needs_start ? solve_regions(context, variables) : 0;
  KernelOutcome outcome = solve_dual(context, variables, context.options.tol, steps);
  // Variables that were once far larger leave their rounding error in Σ β.
  for (int round = 0; round < 3 && sums_to_zero && outcome.stop != Stop::inseparable; ++round) {
    Variables balanced = variables;
    if (!(balance(balanced) > harmless_imbalance(context, variables))) break;
    variables = std::move(balanced);
    outcome = solve_dual(context, variables, context.options.tol, outcome.iterations);
  }
  const auto [first, second] = gradient_levels(variables);
  return machine_of(variables, (first + second) / 2, outcome);
}

// t_i = y_i, and 0 ≤ y_i β_i ≤ C_i with Σ β = 0.
KernelMachine classification(const Context& context, Rows rows, const Labels& y,
                             const Terms& start) {
  Variables variables;
  for (const int32_t i : rows) {
    const bool is_positive = y.labels[i] == context.subproblem.positive;
    variables.push_back(signed_variable(i, is_positive, y.costs[i], is_positive ? 1 : -1, false));
  }
  start_from(variables, start);
  balance(variables);
  return solve(context, std::move(variables), true, start.rows.empty());
}

// t = 0, and 0 ≤ y_i β_i ≤ s_i with Σ |β| = ν Σ s / 2 in each class. The two classes' gradients
// level out at b ∓ ρ, and dividing by ρ puts the margin at ±1 (Chang and Lin, 2001).
KernelMachine nu_classification(const Context& context, Rows rows, const Labels& y) {
  Variables variables;
  for (const int32_t i : rows) {
    variables.push_back(
        signed_variable(i, y.labels[i] == context.subproblem.positive, y.costs[i], 0, true));
  }
  const double mass = context.options.nu * total_cost(rows, y) / 2;
  std::ranges::sort(variables, {}, &Variable::row);  // In spatial order, one corner would fill up.
  fill(variables, mass);

  // That division magnifies the violation too, so a small ρ calls for a tighter tolerance.
  const double tol = context.options.tol;
  // A ρ that is still lost in a violation this small counts as none.
  const double finest =
      tol * std::clamp(1e-8 * mass * context.source.space().largest_value(), 1e-200, 1.0);
  KernelOutcome outcome;
  double intercept = 0, rho = 0, goal = tol;
  for (double aim = tol;; aim = std::max(0.9 * goal, std::min(aim, outcome.violation) / 100)) {
    outcome = solve_dual(context, variables, aim, outcome.iterations);
    const auto [positive, negative] = gradient_levels(variables);
    intercept = (positive + negative) / 2;
    rho = (negative - positive) / 2;
    goal = rho > outcome.violation ? tol * std::min(rho, 1.0) : finest;
    if (outcome.stop != Stop::converged || outcome.violation <= goal) break;
  }
  const bool has_margin = rho > outcome.violation / (rho > finest ? 1 : tol);
  rho = std::max({rho, outcome.violation, 1e-100});
  if (!has_margin && (outcome.stop == Stop::converged || outcome.stop == Stop::stalled)) {
    outcome.stop = Stop::no_margin;
  } else {
    // With a huge ρ, tol itself may be out of reach and is not needed.
    outcome.violation /= outcome.stop == Stop::converged ? std::min(rho, 1.0) : rho;
    if (outcome.violation <= tol) outcome.stop = Stop::converged;
  }
  for (Variable& v : variables) v.beta /= rho;
  outcome.squared_norm /= rho * rho;
  return machine_of(variables, intercept / rho, outcome);
}

// A row has a variable for each side of the tube, with t = y ∓ ε and |β| ≤ C_i, and Σ β = 0.
// The ν form has ε = 0, and Σ |β| = ν Σ C / 2 on each side.
KernelMachine regression(const Context& context, Rows rows, const Labels& y, const Terms& start) {
  const KernelOptions& options = context.options;
  const bool is_nu = options.formulation == Formulation::nu_regression;
  const double epsilon = is_nu ? 0 : options.epsilon;
  Variables variables;
  for (const int32_t i : rows) {
    variables.push_back(signed_variable(i, true, y.costs[i], y.targets[i] - epsilon, is_nu));
    variables.push_back(signed_variable(i, false, y.costs[i], y.targets[i] + epsilon, is_nu));
  }
  start_from(variables, start);
  if (is_nu) {
    std::ranges::stable_sort(variables, {}, &Variable::row);
    fill(variables, options.nu * total_cost(rows, y) / 2);
  } else {
    balance(variables);
  }
  return solve(context, std::move(variables), !is_nu, start.rows.empty());
}

// t = 0, and 0 ≤ β_i ≤ s_i with Σ β = ν Σ s (Schölkopf et al., 2001).
KernelMachine one_class(const Context& context, Rows rows, const Labels& y) {
  // Support vectors lie where the data is thin, so a rough density says where to start.
  Terms sample;
  for (size_t at = 0; at < rows.size(); at += ceil_div(rows.size(), 240)) sample.add(rows[at], 1);
  const std::vector<double> densities = context.source.exact()->multiply(rows, sample);
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  if (rows.size() > 1000)
    std::ranges::stable_sort(order, {}, [&](size_t at) { return densities[at]; });

  Variables variables;
  for (const size_t at : order)
    variables.push_back(signed_variable(rows[at], true, y.costs[rows[at]], 0, false));
  fill(variables, context.options.nu * total_cost(rows, y));
  return solve(context, std::move(variables), false, false);
}

}  // namespace

KernelMachine train_machine(const Context& context, Rows rows, const Labels& y,
                            const Terms& start) {
  switch (context.options.formulation) {
    case Formulation::nu_classification:
      return nu_classification(context, rows, y);
    case Formulation::regression:
    case Formulation::nu_regression:
      return regression(context, rows, y, start);
    case Formulation::one_class:
      return one_class(context, rows, y);
    default:
      return classification(context, rows, y, start);
  }
}

}  // namespace softmargin
