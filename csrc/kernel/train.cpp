#include "kernel/train.hpp"

#include <cmath>
#include <stdexcept>

#include "kernel/smo.hpp"

namespace softmargin {
namespace {

std::vector<Variable> classification_dual(std::span<const int32_t> rows, const Labels& y,
                                          int32_t positive) {
  std::vector<Variable> variables;
  variables.reserve(rows.size());
  for (const int32_t i : rows) {
    variables.push_back(y.labels[i] == positive
                            ? Variable{.row = i, .target = 1, .lower = 0, .upper = y.costs[i]}
                            : Variable{.row = i, .target = -1, .lower = -y.costs[i], .upper = 0});
  }
  return variables;
}

}  // namespace

KernelResult train_kernel(const Matrix& x, const Labels& y, const std::vector<Contest>& contests,
                          const KernelOptions& options, const Supervision& supervision) {
  Team team(supervision);
  const FeatureSpace space(options.kernel, x, team);
  if (!(space.largest_value() < 1e150)) {
    throw std::invalid_argument(
        "The kernel overflows on this data. Scale the features, or lower gamma or degree.");
  }
  const RowsByClass rows(y, x.rows);
  KernelResult result{.duals = {},
                      .intercepts = std::vector<double>(contests.size()),
                      .outcomes = std::vector<KernelOutcome>(contests.size()),
                      .origin = space.origin()};
  std::vector<std::vector<Entry<double>>> duals(contests.size());

  team.for_jobs(contests.size(), [&](size_t machine, Allowance& allowance) {
    const Contest contest = contests[machine];
    if (!rows.has_both_sides(contest)) return;
    DualSolution solution =
        solve_dual(space, x, classification_dual(rows.rows_of(contest), y, contest.positive),
                   options, team, allowance);
    std::ranges::sort(solution.variables, {}, &Variable::row);
    for (const Variable& v : solution.variables) {
      if (v.beta != 0) duals[machine].push_back({static_cast<int32_t>(machine), v.row, v.beta});
    }
    result.intercepts[machine] = solution.intercept;
    result.outcomes[machine] = solution.outcome;
  });
  result.duals = compress(std::span(duals), contests.size(), x.rows);
  return result;
}

}  // namespace softmargin
