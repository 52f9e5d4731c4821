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

}  // namespace

int64_t solve_regions(const Context& context, std::span<Variable> variables) {
  const bool is_hard = std::isinf(variables.front().upper - variables.front().lower);
  if (!context.source.is_tiled() || is_hard || context.options.max_iter >= 0) return 0;
  context.source.sort(variables);
  // About as many rows become support vectors as have a neighbour on the other side.
  size_t support = 0;
  for (size_t at = 1; at < variables.size(); ++at)
    support += (variables[at].upper > 0) != (variables[at - 1].upper > 0);
  if (support < kMinSupport) return 0;

  double mean = 0, variance = 0;
  for (const Variable& v : variables) mean += v.target / variables.size();
  for (const Variable& v : variables) variance += std::pow(v.target - mean, 2) / variables.size();
  const double tol = std::max(kLooseness * std::sqrt(variance), context.options.tol);
  return solve_parts(context, variables, tol);
}

}  // namespace softmargin
