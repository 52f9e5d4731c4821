#include "linear/newton/design.hpp"

#include "base/row_ops.hpp"

namespace softmargin {
namespace {

constexpr int kGroup = kPerLine<double>;

}  // namespace

Design::Design(const Problem& problem, size_t width, Team& team)
    : problem_(problem), width_(width), team_(team), mean_(features()) {
  if (!problem.free_intercept()) return;
  const size_t count = problem.examples.size();
  const auto sums = team.sum_ranges(
      count, Team::parts_for(count * row_cost(), features()), features() + 1,
      [&](size_t begin, size_t end, double* sum) {
        for (const Example& example : problem.examples.subspan(begin, end - begin)) {
          const double weight = problem.weight_of(example);
          add_row<1>(problem.x, example.row, &weight, 1, sum);
          sum[features()] += weight;
        }
      });
  for (size_t j = 0; j < features(); ++j) mean_[j] = sums[j] / sums[features()];
}

std::vector<Example> Design::centred_examples() const {
  std::vector<Example> examples(problem_.examples.begin(), problem_.examples.end());
  if (!problem_.free_intercept()) return examples;
  const double mean_norm = contiguous_dot<double>(mean_.data(), mean_.data(), features());
  team_.for_ranges(examples.size(), grain_for(row_cost()), [&](size_t begin, size_t end) {
    for (Example& example : std::span(examples).subspan(begin, end - begin)) {
      double stored = 0, unstored = mean_norm;
      problem_.x.for_each_entry(example.row, [&](size_t j, double value) {
        stored += (value - mean_[j]) * (value - mean_[j]);
        unstored -= mean_[j] * mean_[j];
      });
      const bool is_full = problem_.x.row_size(example.row) == features();
      example.norm = stored + (is_full ? 0 : std::abs(unstored)) + example.lone_norm;
    }
  });
  return examples;
}

std::vector<double> Design::scores_at_origin(const double* table) const {
  std::vector<double> scores(width_);
  const Matrix mean{.rows = 1, .columns = features(), .values = mean_.data()};
  multiply_row<kGroup, 1>(mean, 0, table, width_, scores.data());
  for (size_t k = 0; k < width_; ++k) {
    scores[k] = bias() * table[features() * width_ + k] - scores[k];
  }
  return scores;
}

void Design::multiply(size_t example, const double* table, double* scores) const {
  const size_t row = problem_.examples[example].row;
  if (width_ == 1) return multiply_row<1, 1>(problem_.x, row, table, 1, scores);
  multiply_row<2 * kGroup, kGroup>(problem_.x, row, table, width_, scores);
}

Buffer<double> Design::sum_rows(size_t count,
                                const std::function<size_t(size_t, double*)>& term) const {
  const size_t last_row = features() * width_;
  auto sums = team_.sum_ranges(count, Team::parts_for(count * row_cost(), features()), table_size(),
                               [&](size_t begin, size_t end, double* sum) {
                                 Buffer<double> factors(width_);
                                 for (size_t at = begin; at < end; ++at) {
                                   if (at % 256 == 0) team_.checkpoint();
                                   const size_t row =
                                       problem_.examples[term(at, factors.data())].row;
                                   if (width_ == 1) {
                                     add_row<1>(problem_.x, row, factors.data(), 1, sum);
                                   } else {
                                     add_row<kGroup>(problem_.x, row, factors.data(), width_, sum);
                                   }
                                   for (size_t k = 0; k < width_; ++k)
                                     sum[last_row + k] += factors[k];
                                 }
                               });
  for (size_t k = 0; k < width_; ++k) {
    const double total = sums[last_row + k];
    for (size_t j = 0; j < features(); ++j) sums[j * width_ + k] -= mean_[j] * total;
    sums[last_row + k] = bias() * total;
  }
  return sums;
}

void Design::expand(size_t example, double factor, double* z) const {
  for (size_t j = 0; j < features(); ++j) z[j] = -mean_[j];
  const double one = 1;
  add_row<1>(problem_.x, problem_.examples[example].row, &one, 1, z);
  z[features()] = bias();
  for (size_t j = 0; j <= features(); ++j) z[j] *= factor;
}

}  // namespace softmargin
