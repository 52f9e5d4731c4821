// Gathers the jobs' solutions into one result, in the columns and rows of the caller's X.
//
// Where the weights may be sparse, each job keeps the smaller of its table and a list of its
// non-zeros, and the result takes the smaller of the two formats.
#pragma once

#include <bit>

#include "base/row_ops.hpp"
#include "linear/data/working_matrix.hpp"
#include "linear/train.hpp"

namespace softmargin {

template <class Real>
class Collector {
 public:
  using Entries = std::vector<Entry<Real>>;

  Collector(const WorkingMatrix& x, size_t jobs, size_t outputs, bool may_be_sparse)
      : x_(x),
        may_be_sparse_(may_be_sparse),
        intercepts_(outputs),
        tables_(jobs),
        weights_(jobs),
        duals_(jobs),
        nonzeros_(jobs) {}

  // The first columns of the solution are these outputs. If it has no duals, they are `listed`.
  // `is_sum` says that the weights are exactly Σ x βᵀ. Jobs may call this concurrently.
  void add(size_t job, const Problem& problem, Solution<Real> solution,
           std::span<const int32_t> outputs, bool is_sum, Entries listed = {}) {
    for (size_t k = 0; k < outputs.size(); ++k) {
      intercepts_[outputs[k]] = solution.intercepts[k] - x_.origin_score(solution, k);
    }
    duals_[job] = std::move(listed);
    if (solution.duals.size() > 0) list_duals(problem, solution, outputs, duals_[job]);
    solution.duals = {};
    if (may_be_sparse_ && list_weights(job, problem, solution, outputs, is_sum)) return;
    tables_[job] = {std::move(solution.weights), solution.width, {outputs.begin(), outputs.end()}};
  }

  LinearResult finish(Team& team) {
    LinearResult result;
    const size_t outputs = intercepts_.size(), features = x_.original_columns();
    const size_t nonzeros = std::reduce(nonzeros_.begin(), nonzeros_.end());
    const bool is_sparse =
        may_be_sparse_ && keeps_weights_sparse(nonzeros, features, outputs, sizeof(Real));
    result.weights = is_sparse ? merge_sparsely(team) : merge_densely(team);
    result.duals = compress(std::span(duals_), outputs, x_.shared().rows, team);
    result.intercepts = std::move(intercepts_);
    return result;
  }

 private:
  struct Table {
    Buffer<Real> weights;
    size_t width = 0;
    std::vector<int32_t> outputs;
  };

  // Appends without a branch, since which values are zero cannot be predicted.
  static void list_duals(const Problem& problem, const Solution<Real>& solution,
                         std::span<const int32_t> outputs, Entries& entries) {
    const Real* duals = solution.duals.data();
    entries.resize(1 + solution.duals.size() - std::count(duals, duals + solution.duals.size(), 0));
    size_t count = 0;
    for (const Example& example : problem.examples) {
      for (size_t k = 0; k < outputs.size(); ++k) {
        entries[count] = {outputs[k], example.row, duals[k]};
        count += duals[k] != 0;
      }
      duals += solution.width;
    }
    entries.resize(count);
  }

  // Counts the job's non-zero weights, and lists those of its table if that is smaller.
  bool list_weights(size_t job, const Problem& problem, const Solution<Real>& solution,
                    std::span<const int32_t> outputs, bool is_sum) {
    // A dual variable that returned to zero has left rounding errors, which are not weights.
    const size_t width = solution.width;
    Buffer<uint64_t> is_used(ceil_div(solution.weights.size(), 64));
    const auto mark = [&](size_t row, size_t k) {
      problem.x.for_each_entry(row, [&](size_t j, auto) SOFTMARGIN_INLINE {
        is_used[(j * width + k) / 64] |= uint64_t{1} << (j * width + k) % 64;
      });
    };
    std::vector<int32_t> lanes(outputs.back() - outputs.front() + 1);
    for (size_t k = 0; k < outputs.size(); ++k) lanes[outputs[k] - outputs.front()] = k;
    size_t lone = 0, shared = 0;
    for (const auto [output, row, dual] : duals_[job]) {
      if (x_.lone().rows > 0) lone += x_.lone().row_size(row);
      if (is_sum) mark(row, lanes[output - outputs.front()]);
    }
    for (size_t k = 0; k < outputs.size() && !is_sum; ++k) {
      for (const Example& example : problem.examples) mark(example.row, k);
    }
    const auto for_each_weight = [&](auto f) {
      for (size_t word = 0; word < is_used.size(); ++word) {
        for (uint64_t bits = is_used[word]; bits != 0; bits &= bits - 1) {
          if (const size_t at = 64 * word + std::countr_zero(bits); solution.weights[at] != 0)
            f(at);
        }
      }
    };
    for_each_weight([&](size_t) { ++shared; });
    nonzeros_[job] = lone + shared;
    if (shared * sizeof(Entry<Real>) >= solution.weights.bytes()) return false;

    weights_[job].reserve(shared);
    for_each_weight([&](size_t at) {
      const auto feature = static_cast<int32_t>(x_.original_column(at / width));
      weights_[job].push_back({feature, outputs[at % width], solution.weights[at]});
    });
    return true;
  }

  OwnedMatrix merge_sparsely(Team& team) {
    const auto list = [&](size_t job, bool is_last_time, auto add) {
      const Table& table = tables_[job];
      for (size_t j = 0; j < x_.shared().columns && table.width > 0; ++j) {
        for (size_t k = 0; k < table.outputs.size(); ++k) {
          const Real weight = table.weights[j * table.width + k];
          if (weight != 0)
            add({static_cast<int32_t>(x_.original_column(j)), table.outputs[k], weight});
        }
      }
      for (const Entry<Real>& entry : weights_[job]) add(entry);
      for_each_lone_weight(duals_[job], add);
      if (!is_last_time) return;
      tables_[job] = {};
      weights_[job] = Entries();
    };
    return compress<Real>(tables_.size(), list, x_.original_columns(), intercepts_.size(), team);
  }

  template <class F>
  void for_each_lone_weight(std::span<const Entry<Real>> duals, F f) const {
    if (x_.lone().rows == 0) return;
    for (const auto [output, row, dual] : duals) {
      x_.lone().for_each_entry(row, [&, output = output, dual = dual](size_t j, auto value) {
        f({static_cast<int32_t>(j), output, static_cast<Real>(dual * value)});
      });
    }
  }

  // Frees the jobs' tables as it goes, so that the weights are never held twice.
  OwnedMatrix merge_densely(Team& team) {
    const size_t outputs = intercepts_.size();
    OwnedMatrix merged = OwnedMatrix::dense<Real>(x_.original_columns(), outputs);
    Real* target = merged.typed_values<Real>();
    constexpr size_t kFeaturesPerHugePage = 1 << 15;
    team.for_ranges(x_.shared().columns, kFeaturesPerHugePage, [&](size_t begin, size_t end) {
      for (Table& table : tables_) {
        if (table.width == 0) continue;
        for (size_t j = begin; j < end; ++j) {
          Real* row = target + x_.original_column(j) * outputs;
          for (size_t k = 0; k < table.outputs.size(); ++k) {
            row[table.outputs[k]] = table.weights[j * table.width + k];
          }
        }
        table.weights.discard(begin * table.width * sizeof(Real), end * table.width * sizeof(Real));
      }
    });
    tables_.clear();
    team.for_each(may_be_sparse_ ? weights_.size() : 0, [&](size_t job) {
      for (const auto [j, output, weight] : std::exchange(weights_[job], {}))
        target[j * outputs + output] = weight;
    });
    // By rows, not by jobs: a row's lone features share cache lines across the outputs.
    team.for_ranges(x_.lone().rows, 1024, [&](size_t begin, size_t end) {
      const auto place = [&](const Entry<Real>& dual) { return x_.place_of(dual.column); };
      for (const Entries& duals : duals_) {
        for_each_lone_weight(
            {std::ranges::lower_bound(duals, begin, {}, place),
             std::ranges::lower_bound(duals, end, {}, place)},
            [&](Entry<Real> entry) { target[entry.row * outputs + entry.column] = entry.value; });
      }
    });
    return merged;
  }

  const WorkingMatrix& x_;
  bool may_be_sparse_;
  std::vector<double> intercepts_;
  std::vector<Table> tables_;
  std::vector<Entries> weights_;  // (feature, output, weight)
  std::vector<Entries> duals_;    // (output, row, β), in order of place
  std::vector<size_t> nonzeros_;
};

}  // namespace softmargin
