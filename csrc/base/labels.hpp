// Which rows a two-class machine is trained on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace softmargin {

// The label of each row, and its cost C · s_i. A row that costs nothing is left out.
struct Labels {
  const int32_t* labels = nullptr;
  const double* costs = nullptr;
  size_t classes = 0;
  const double* targets = nullptr;  // for regression, which has one class
};

// A machine sets one class against another, or against all the rest.
struct Subproblem {
  static constexpr int32_t kRest = -1;
  int32_t positive;
  int32_t negative;
};

class RowsByClass {
 public:
  RowsByClass(const Labels& y, size_t rows) : members_(y.classes) {
    for (size_t i = 0; i < rows; ++i) {
      if (y.costs[i] == 0) continue;
      all_.push_back(static_cast<int32_t>(i));
      members_[y.labels[i]].push_back(static_cast<int32_t>(i));
    }
  }

  const std::vector<int32_t>& all() const { return all_; }
  const std::vector<std::vector<int32_t>>& by_class() const { return members_; }
  std::vector<bool> presence() const {
    std::vector<bool> has_rows;
    for (const auto& rows : members_) has_rows.push_back(!rows.empty());
    return has_rows;
  }
  bool has(int32_t label) const { return label == Subproblem::kRest || !members_[label].empty(); }
  bool has_both_sides(Subproblem subproblem) const {
    return has(subproblem.positive) && has(subproblem.negative);
  }

  // In rising order.
  std::vector<int32_t> rows_of(Subproblem subproblem) const {
    if (subproblem.negative == Subproblem::kRest) return all_;
    const auto &first = members_[subproblem.positive], &second = members_[subproblem.negative];
    std::vector<int32_t> rows(first.size() + second.size());
    std::merge(first.begin(), first.end(), second.begin(), second.end(), rows.begin());
    return rows;
  }

 private:
  std::vector<int32_t> all_;
  std::vector<std::vector<int32_t>> members_;
};

}  // namespace softmargin
