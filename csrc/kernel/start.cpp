#include "kernel/start.hpp"

#include <numeric>

namespace softmargin {
namespace {

constexpr size_t kMinRegion = 4000, kMaxParts = 4;
constexpr size_t kMinSupport = 2500;  // Fewer support vectors are found in a few working sets.
constexpr double kLooseness = 0.3;    // a region's tolerance, over the targets' standard deviation

int64_t solve_parts(const Context& context, std::span<Variable> variables, double tol) {
  const size_t parts = std::min(variables.size() / kMinRegion, kMaxParts);
  if (parts < 2) return 0;
  std::vector<int64_t> steps(parts);
  context.team.for_each(parts, [&](size_t number) {
    const size_t begin = variables.size() * number / parts;
    const auto part = variables.subspan(begin, variables.size() * (number + 1) / parts - begin);
    steps[number] = solve_parts(context, part, tol);
    if (!context.allowance.expired()) steps[number] += solve_roughly(context, part, tol);
  });
  return std::reduce(steps.begin(), steps.end());
}

// After the regions, every gradient must be computed, however late it is. That is timed on a
// sample.
bool has_time(const Context& context, std::span<const Variable> variables, const Terms& support) {
  constexpr size_t kRun = 192, kShare = 64;
  const Allowance& allowance = context.allowance;
  if (std::isinf(allowance.seconds_left())) return true;
  const auto kernel = context.source.rough(context.subproblem);
  const auto seconds_for = [&](Rows rows) {
    const double before = allowance.seconds_left();
    kernel ? kernel->multiply(rows, support) : context.source.exact()->multiply(rows, support);
    return before - allowance.seconds_left();
  };
  std::vector<int32_t> rows;
  for (size_t at = 0; at < variables.size(); ++at) {
    const bool is_new = rows.empty() || rows.back() != variables[at].row;
    if (at / kRun % kShare == 0 && is_new) rows.push_back(variables[at].row);
  }
  const double overhead = seconds_for({}), refresh = kShare * (seconds_for(rows) - overhead);
  return allowance.seconds_left() > 2 * refresh;  // The regions take about as long.
}

}  // namespace

int64_t solve_regions(const Context& context, std::span<Variable> variables) {
  const bool is_hard = std::isinf(variables.front().upper - variables.front().lower);
  if (!context.source.is_tiled() || is_hard || context.options.max_iter >= 0) return 0;
  context.source.sort(variables);
  // About as many rows become support vectors as have a neighbour on the other side.
  Terms support;
  for (size_t at = 1; at < variables.size(); ++at) {
    const bool is_new_row = support.rows.empty() || support.rows.back() != variables[at].row;
    if (is_new_row && (variables[at].upper > 0) != (variables[at - 1].upper > 0))
      support.add(variables[at].row, 1);
  }
  if (support.rows.size() < kMinSupport || !has_time(context, variables, support)) return 0;

  double mean = 0, variance = 0;
  for (const Variable& v : variables) mean += v.target / variables.size();
  for (const Variable& v : variables) variance += std::pow(v.target - mean, 2) / variables.size();
  const double tol = std::max(kLooseness * std::sqrt(variance), context.options.tol);
  return solve_parts(context, variables, tol);
}

}  // namespace softmargin
