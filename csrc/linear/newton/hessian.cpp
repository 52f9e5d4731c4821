#include "linear/newton/hessian.hpp"

#include <map>

#include "base/row_ops.hpp"

namespace softmargin {
namespace {

constexpr size_t kMaxIterations = 300;

// 0 if not even the diagonal blocks fit in 32 MB or in half the space of the matrix.
size_t outputs_per_factor(const Problem& problem, size_t outputs) {
  const double room = std::max<double>(1 << 22, problem.x.entries() / 4);
  const double block = std::pow(problem.x.columns + 1.0, 2);
  if (block * outputs * outputs <= room) return outputs;
  return block * outputs <= room ? 1 : 0;
}

struct WeightedRow {
  size_t example;
  double weight;
};

constexpr double kProductsPerEntry = 16;  // Tiles do this much more in the same time.

// What a row adds to the Gram matrix costs this many entries, by tiles and by pairs of entries.
double tiles_cost(const Matrix& x) {
  return (x.columns + 1.0) * (x.columns / 2.0 + 32) / kProductsPerEntry;
}
double pairs_cost(const Matrix& x) {
  if (x.tail_columns > 0) return kInfinity<double>;
  return (x.mean_row_size() + 4.0) * x.mean_row_size() / 2 + 32;
}

// Sums the rows as they are stored, and centres afterwards:
//
//   Σ w (x − m)(x − m)ᵀ = Σ w x xᵀ − m sᵀ − s mᵀ + (Σ w) m mᵀ,  where s = Σ w x.
Buffer<double> gram_by_pairs(const Design& design, std::span<const WeightedRow> rows, Team& team) {
  const Problem& problem = design.problem();
  const size_t last = design.features(), stride = padded_order(last + 1),
               size = (last + 1) * stride;
  const size_t parts = Team::parts_for(rows.size() * pairs_cost(problem.x), size);
  Buffer<double> gram =
      team.sum_ranges(rows.size(), parts, size, [&](size_t begin, size_t end, double* sums) {
        for (size_t at = begin; at < end; ++at) {
          if (at % 256 == 0) team.checkpoint();
          const double weight = rows[at].weight;
          problem.x.visit_row(problem.examples[rows[at].example].row, [&](auto row) {
            for (size_t a = 0; a < row.size; ++a) {
              double* line = sums + row.column(a) * stride;
              const double factor = weight * row.values[a];
              for (size_t b = 0; b <= a; ++b) line[row.column(b)] += factor * row.values[b];
              line[last] += factor;
            }
          });
          sums[last * stride + last] += weight;
        }
      });
  const std::vector<double>& mean = design.mean();
  const auto at = [&](size_t i, size_t j) -> double& { return gram[i * stride + j]; };
  const double total = at(last, last);
  for (size_t i = 0; i < last; ++i) {
    const double centred = at(i, last) - total * mean[i];
    // A pair went to either side of the diagonal, by the order in which its row stores it.
    for (size_t j = i + 1; j < last; ++j) at(i, j) += at(j, i);
    for (size_t j = i; j < last; ++j) at(i, j) -= mean[i] * at(j, last) + centred * mean[j];
    at(i, last) = design.bias() * centred;
  }
  at(last, last) *= design.bias() * design.bias();
  return gram;
}

// The upper triangle of Σ weight · z zᵀ, with padded rows.
Buffer<double> weighted_gram(const Design& design, std::span<const WeightedRow> rows, Team& team) {
  const size_t order = design.features() + 1, stride = padded_order(order);
  const Matrix& x = design.problem().x;
  double total = 0;
  for (const WeightedRow& row : rows) total += row.weight;
  // What cancels in centring afterwards must stay far below the 1 on H's diagonal.
  const double* mean = design.mean().data();
  const bool may_centre_late = total * contiguous_dot<double>(mean, mean, x.columns) < 1e11;
  if (pairs_cost(x) < tiles_cost(x) && may_centre_late) return gram_by_pairs(design, rows, team);
  return sum_squares(rows.size(), order, team, [&](size_t first, size_t count, double* z) {
    for (const auto [example, weight] : rows.subspan(first, count)) {
      design.expand(example, std::sqrt(weight), z);
      z += stride;
    }
  });
}

}  // namespace

bool can_factorise(const Problem& problem, size_t outputs) {
  return outputs_per_factor(problem, outputs) > 0;
}

HessianSolver::HessianSolver(const Design& design, size_t outputs, Team& team)
    : design_(design),
      outputs_(outputs),
      outputs_per_factor_(outputs_per_factor(design.problem(), outputs)),
      team_(team) {}

double HessianSolver::factorisation_cost(const Problem& problem, size_t outputs, double free_sets) {
  const double together = outputs_per_factor(problem, outputs);
  if (together == 0) return kInfinity<double>;
  const double order = problem.x.columns + 1, blocks_per_set = outputs > 1 ? 3 : 1;
  const double gram =
      free_sets * blocks_per_set * std::min(tiles_cost(problem.x), pairs_cost(problem.x));
  const double cholesky = outputs / together * std::pow(together * order, 3) / 4;
  return gram + cholesky / kProductsPerEntry;
}

Buffer<double> HessianSolver::solve(const FreeSets& free_sets, double intercept_ridge,
                                    const Buffer<double>& right, const Allowance& allowance) {
  free_sets_ = &free_sets;
  intercept_ridge_ = intercept_ridge;
  const size_t size = right.size();
  const double factor_cost = factorisation_cost(design_.problem(), outputs_, free_sets.sets.size());
  const double iteration_cost =
      2.0 * free_sets.sets.size() * design_.row_cost() * ceil_div(design_.width(), 4) + 4.0 * size;

  bool fresh = factor_cost <= std::max({spent_, 4 * iteration_cost, 1e5});
  if (fresh) factorise();
  if (factors_.empty()) find_diagonal();

  Buffer<double> solution(size), residual(size), direction(size);
  std::copy_n(right.data(), size, residual.data());
  double previous = kInfinity<double>, first = 0, decrease = 0;
  bool is_slowing = false;
  for (size_t iteration = 1; iteration <= kMaxIterations; ++iteration) {
    if (!fresh && spent_ >= factor_cost) {
      factorise();
      fresh = true;
      previous = kInfinity<double>;
    }
    const Buffer<double> preconditioned = precondition(residual);
    const double current = inner(residual, preconditioned), carry = current / previous;
    if (std::isinf(previous)) first = current;
    // An exact factor leaves nothing but rounding error. Otherwise the residual must be small,
    // and the quadratic model must fall much more slowly than it has on average.
    if (fresh && current <= 1e-6 * decrease) break;
    if (is_slowing && current <= 1e-3 * first) break;
    for (size_t at = 0; at < size; ++at) direction[at] = preconditioned[at] + carry * direction[at];
    previous = current;

    const Buffer<double> product = multiply(direction);
    spent_ += iteration_cost;
    const double step = current / inner(direction, product);
    if (!(step > 0 && std::isfinite(step))) break;
    for (size_t at = 0; at < size; ++at) {
      solution[at] += step * direction[at];
      residual[at] -= step * product[at];
    }
    decrease += step * current;
    is_slowing = iteration * step * current <= 0.1 * decrease;
    if (allowance.expired()) break;
  }
  return solution;
}

Buffer<double> HessianSolver::multiply(const Buffer<double>& table) const {
  const size_t width = design_.width();
  const std::vector<double> offsets = design_.scores_at_origin(table.data());
  Buffer<double> product =
      design_.sum_rows(free_sets_->sets.size(), [&](size_t at, double* scores) {
        const FreeSets::FreeSet& free_set = free_sets_->sets[at];
        const auto outputs = free_sets_->outputs_of(free_set);
        design_.multiply(free_set.example, table.data(), scores);
        double mean = 0;
        for (const size_t k : outputs)
          mean += (scores[k] + offsets[k]) * free_sets_->mean_share(free_set);
        auto next = outputs.begin();
        for (size_t k = 0; k < width; ++k) {
          const bool is_free = next != outputs.end() && static_cast<size_t>(*next) == k;
          scores[k] = is_free ? free_set.weight * (scores[k] + offsets[k] - mean) : 0;
          next += is_free;
        }
        return free_set.example;
      });
  const size_t last_row = table.size() - width;
  for (size_t at = 0; at < table.size(); ++at) {
    product[at] += (at < last_row ? 1 : intercept_ridge_) * table[at];
  }
  return product;
}

Buffer<double> HessianSolver::precondition(const Buffer<double>& table) const {
  Buffer<double> result(table.size());
  if (factors_.empty()) {
    for (size_t at = 0; at < table.size(); ++at) result[at] = table[at] / diagonal_[at];
    return result;
  }
  const size_t order = design_.features() + 1, width = design_.width();
  std::vector<double> by_output(outputs_ * order);
  for (size_t k = 0; k < outputs_; ++k) {
    for (size_t j = 0; j < order; ++j) by_output[k * order + j] = table[j * width + k];
  }
  for (size_t f = 0; f < factors_.size(); ++f) factors_[f].solve(&by_output[f * order]);
  for (size_t k = 0; k < outputs_; ++k) {
    for (size_t j = 0; j < order; ++j) result[j * width + k] = by_output[k * order + j];
  }
  return result;
}

// The true diagonal would scatter the eigenvalues that H has at 1, so only a small share of
// it is used (Hsia, Chiang and Lin, 2018).
void HessianSolver::find_diagonal() {
  constexpr double kShare = 0.01;
  const size_t width = design_.width(), features = design_.features();
  const std::vector<double>& mean = design_.mean();
  const Problem& problem = design_.problem();

  diagonal_ = Buffer<double>(design_.table_size());
  Buffer<double> stored_weight(design_.table_size());
  double* total_weight = &stored_weight[features * width];
  for (const FreeSets::FreeSet& free_set : free_sets_->sets) {
    const double weight = kShare * free_set.weight * (1 - free_sets_->mean_share(free_set));
    for (const size_t k : free_sets_->outputs_of(free_set)) {
      total_weight[k] += weight;
      problem.x.for_each_entry(problem.examples[free_set.example].row, [&](size_t j, double value) {
        diagonal_[j * width + k] += weight * (value - mean[j]) * (value - mean[j]);
        stored_weight[j * width + k] += weight;
      });
    }
  }
  for (size_t k = 0; k < width; ++k) {
    for (size_t j = 0; j < features; ++j) {
      const double unstored = total_weight[k] - stored_weight[j * width + k];
      diagonal_[j * width + k] += 1 + std::max(unstored, 0.0) * mean[j] * mean[j];
    }
    diagonal_[features * width + k] = intercept_ridge_ + design_.bias() * total_weight[k];
  }
}

void HessianSolver::factorise() {
  std::map<std::pair<size_t, size_t>, std::vector<WeightedRow>> blocks;
  for (const FreeSets::FreeSet& free_set : free_sets_->sets) {
    for (const size_t k : free_sets_->outputs_of(free_set)) {
      for (const size_t l : free_sets_->outputs_of(free_set)) {
        if (l < k || k / outputs_per_factor_ != l / outputs_per_factor_) continue;
        const double share = std::abs((k == l) - free_sets_->mean_share(free_set));
        blocks[{k, l}].push_back({free_set.example, free_set.weight * share});
      }
    }
  }

  const size_t order = design_.features() + 1, stride = padded_order(order);
  factors_.clear();
  for (size_t k = 0; k < outputs_; k += outputs_per_factor_) {
    factors_.emplace_back(outputs_per_factor_ * order);
  }
  for (const auto& [position, rows] : blocks) {
    const Buffer<double> gram = weighted_gram(design_, rows, team_);
    Cholesky& factor = factors_[position.first / outputs_per_factor_];
    const size_t top = position.first % outputs_per_factor_ * order;
    const size_t left = position.second % outputs_per_factor_ * order;
    const double sign = top == left ? 1 : -1;
    for (size_t i = 0; i < order; ++i) {
      for (size_t j = top == left ? i : 0; j < order; ++j) {
        factor(top + i, left + j) = sign * gram[std::min(i, j) * stride + std::max(i, j)];
      }
    }
  }
  team_.for_each(factors_.size(), [&](size_t f) {
    for (size_t i = 0; i < outputs_per_factor_ * order; ++i) {
      factors_[f](i, i) += (i + 1) % order == 0 ? intercept_ridge_ : 1;
    }
    factors_[f].factorise(team_);
  });
  spent_ = 0;
}

}  // namespace softmargin
