#include "kernel/train.hpp"

#include "kernel/crammer_singer.hpp"
#include "kernel/formulations.hpp"

namespace softmargin {
namespace {

Terms start_of(const KernelStart& start, size_t machine) {
  if (start.duals.rows == 0) return {};
  std::vector<std::pair<int32_t, double>> entries;
  start.duals.for_each_entry(machine,
                             [&](size_t row, double dual) { entries.emplace_back(row, dual); });
  std::ranges::sort(entries);
  Terms terms;
  for (const auto& [row, dual] : entries) terms.add(row, dual);
  return terms;
}

}  // namespace

KernelResult train_kernel(const Matrix& x, const Labels& y,
                          const std::vector<Subproblem>& subproblems, const KernelOptions& options,
                          const KernelStart& start, const Supervision& supervision) {
  Team team(supervision);
  const RowsByClass rows(y, x.rows);
  const bool is_crammer_singer = options.formulation == Formulation::crammer_singer;
  const bool is_pairwise =
      subproblems.size() > 1 && subproblems.front().negative != Subproblem::kRest;
  KernelSource source(x, rows, is_pairwise, options, team);

  std::vector<KernelMachine> machines(subproblems.size());
  team.for_jobs(is_crammer_singer ? 1 : subproblems.size(), team.threads(),
                [&](size_t job, Allowance& allowance) {
                  const Context context{source, subproblems[job], options, team, allowance};
                  if (is_crammer_singer) {
                    machines = train_crammer_singer(context, rows, y, start);
                  } else if (rows.has_both_sides(subproblems[job])) {
                    std::vector<int32_t> own = rows.rows_of(subproblems[job]);
                    source.sort_rows(own);
                    machines[job] = train_machine(context, own, y, start_of(start, job));
                  }
                });

  KernelResult result;
  std::vector<std::vector<Entry<double>>> duals(machines.size());
  for (int32_t output = 0; output < std::ssize(machines); ++output) {
    team.checkpoint();
    const KernelMachine machine = std::move(machines[output]);
    for (size_t s = 0; s < machine.duals.rows.size(); ++s) {
      duals[output].push_back({output, machine.duals.rows[s], machine.duals.factors[s]});
    }
    result.intercepts.push_back(machine.intercept);
    if (!is_crammer_singer || output == 0) result.outcomes.push_back(machine.outcome);
  }
  result.duals = compress(std::span(duals), machines.size(), x.rows, team);
  result.origin = source.space().origin();
  return result;
}

}  // namespace softmargin
