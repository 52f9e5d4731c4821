// A random eighth of a problem's rows, with costs raised so that it has nearly the same optimum.
#pragma once

#include "base/random.hpp"
#include "linear/problem.hpp"

namespace softmargin {

inline constexpr size_t kSampleRatio = 8;

// Whether a sample would still have many rows for each unknown.
inline bool is_tall(const Problem& problem, size_t outputs) {
  const double unknowns = (problem.x.columns + 1.0) * outputs;
  return problem.options.plan.sampling && !problem.hard_margin() &&
         problem.examples.size() / kSampleRatio >= std::max(16 * unknowns, 500.0);
}

// A rare class keeps a greater share of its rows.
inline std::vector<Example> sample_of(const Problem& problem) {
  constexpr size_t kMinOfClass = 16;
  std::vector<size_t> counts;
  for (const Example& example : problem.examples) {
    counts.resize(std::max<size_t>(counts.size(), example.label + 1));
    ++counts[example.label];
  }
  Random random(problem.options.seed + problem.examples.size());
  std::vector<Example> sample;
  for (Example example : problem.examples) {
    const auto ratio = std::clamp<size_t>(counts[example.label] / kMinOfClass, 1, kSampleRatio);
    example.cost *= ratio;
    if (random.below(ratio) == 0) sample.push_back(example);
  }
  return sample;
}

}  // namespace softmargin
