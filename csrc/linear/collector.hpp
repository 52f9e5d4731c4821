// Gathers the jobs' solutions into one result, in the columns and rows of the caller's X.
#pragma once

#include "base/row_ops.hpp"
#include "linear/working_matrix.hpp"

namespace softmargin {

template <class Real>
class Collector {
 public:
  Collector(const WorkingMatrix& x, size_t jobs, size_t outputs, bool sparse_weights)
      : x_(x),
        sparse_weights_(sparse_weights),
        intercepts_(outputs),
        tables_(jobs),
        weights_(jobs),
        duals_(jobs) {}

  // The first columns of the solution are these outputs. Jobs may call this concurrently.
  void add(size_t job, const Problem& problem, Solution<Real> solution,
           std::span<const int32_t> outputs) {
    for (size_t k = 0; k < outputs.size(); ++k) {
      intercepts_[outputs[k]] = solution.intercepts[k] - x_.origin_score(solution, k);
    }
    list_duals(problem, solution, outputs, duals_[job]);
    if (sparse_weights_) {
      list_weights(problem, solution, outputs, weights_[job]);
      for_each_lone_weight(duals_[job], [&](Entry<Real> entry) { weights_[job].push_back(entry); });
      weights_[job].shrink_to_fit();
    } else {
      tables_[job] = {
          std::move(solution.weights), solution.width, {outputs.begin(), outputs.end()}};
    }
  }

  LinearResult finish(Team& team) {
    LinearResult result;
    const size_t outputs = intercepts_.size();
    result.weights = sparse_weights_
                         ? compress(std::span(weights_), x_.original_columns(), outputs, team)
                         : merge_tables(team);
    result.duals = compress(std::span(duals_), outputs, x_.shared().rows, team);
    result.intercepts = std::move(intercepts_);
    return result;
  }

 private:
  using Entries = std::vector<Entry<Real>>;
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

  void list_weights(const Problem& problem, Solution<Real>& solution,
                    std::span<const int32_t> outputs, Entries& entries) const {
    for (size_t i = 0; i < problem.examples.size(); ++i) {
      for (size_t k = 0; k < outputs.size(); ++k) {
        const size_t row = problem.examples[i].row;
        size_t count = entries.size();
        entries.resize(count + problem.x.row_size(row));
        problem.x.for_each_entry(row, [&](size_t j, auto) SOFTMARGIN_INLINE {
          const Real weight = std::exchange(solution.weights[j * solution.width + k], 0);
          entries[count] = {static_cast<int32_t>(x_.original_column(j)), outputs[k], weight};
          count += weight != 0;
        });
        entries.resize(count);
      }
    }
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
  OwnedMatrix merge_tables(Team& team) {
    const size_t outputs = intercepts_.size();
    OwnedMatrix merged = OwnedMatrix::dense<Real>(x_.original_columns(), outputs);
    Real* target = merged.typed_values<Real>();
    constexpr size_t kFeaturesPerHugePage = 1 << 15;
    team.for_ranges(x_.shared().columns, kFeaturesPerHugePage, [&](size_t begin, size_t end) {
      for (Table& table : tables_) {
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
  bool sparse_weights_;
  std::vector<double> intercepts_;
  std::vector<Table> tables_;
  std::vector<Entries> weights_;  // (feature, output, weight)
  std::vector<Entries> duals_;    // (output, row, β), in order of place
};

}  // namespace softmargin
