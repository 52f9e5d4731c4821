#include "linear/lanes.hpp"

#include "linear/job.hpp"
#include "linear/losses/hinge_loss.hpp"

namespace softmargin {

template <class Real>
Solved<Real> solve_in_lanes(const WorkingMatrix& x, const Problem& problem, size_t classes,
                            std::span<const int32_t> outputs, std::span<const int32_t> positives,
                            const WarmStart& start, Team& team, Allowance& allowance) {
  const auto solve = [&]<int L> {
    const auto loss = HingeLoss<Real, L>::of(problem.options, classes, outputs, positives);
    return Job(x, problem, loss, outputs, team).run(start, allowance);
  };
  constexpr size_t kLine = kPerLine<Real>;
  if (outputs.size() == 1) return solve.template operator()<1>();
  if (outputs.size() <= kLine / 2) return solve.template operator()<kLine / 2>();
  if (outputs.size() <= kLine) return solve.template operator()<kLine>();
  return solve.template operator()<kMaxLanes<Real>>();
}

template Solved<float> solve_in_lanes(const WorkingMatrix&, const Problem&, size_t,
                                      std::span<const int32_t>, std::span<const int32_t>,
                                      const WarmStart&, Team&, Allowance&);
template Solved<double> solve_in_lanes(const WorkingMatrix&, const Problem&, size_t,
                                       std::span<const int32_t>, std::span<const int32_t>,
                                       const WarmStart&, Team&, Allowance&);

}  // namespace softmargin
