// Sparse weights, with those of a batch's common features written out in full.
//
// A common word has a weight for most classes, and adding a whole row of them is several times
// faster than scattering its entries. The sums are the same, in the same order.
#pragma once

#include "base/row_ops.hpp"
#include "base/team.hpp"

namespace softmargin {

class CommonWeights {
 public:
  CommonWeights(const Matrix& x, const Matrix& weights, Team& team) : x_(x), weights_(weights) {
    // Counting must cost little beside scoring.
    const bool may_pay =
        x.is_sparse() && x.rows >= 256 && weights.columns >= 64 && x.entries() * 64 >= x.columns;
    if (!may_pay || !weights.is_sparse() || weights.double_values) return;
    const std::vector<int32_t> features = common_features();
    places_ = Buffer<int32_t>(x.columns);
    table_ = Buffer<float>(features.size() * weights.columns);
    team.for_ranges(features.size(), grain_for(weights.columns), [&](size_t begin, size_t end) {
      const float one = 1;
      for (size_t at = begin; at < end; ++at) {
        places_[features[at]] = at + 1;
        add_row<1>(weights, features[at], &one, 1, &table_[at * weights.columns]);
      }
    });
  }

  bool is_empty() const { return table_.size() == 0; }

  // As `score_row` does.
  void score(size_t row, const double* intercepts, double* scores) const {
    const size_t outputs = weights_.columns;
    std::fill_n(scores, outputs, 0);
    x_.for_each_entry(row, [&](size_t feature, double value) {
      if (places_[feature] == 0) return add_row<1>(weights_, feature, &value, 1, scores);
      const DenseRow<float> own{&table_[(places_[feature] - 1) * outputs], outputs};
      add_scaled(own, Pack<double, 1>(value), scores, 1);
    });
    for (size_t k = 0; k < outputs; ++k) scores[k] += intercepts[k];
  }

 private:
  std::vector<int32_t> common_features() const {
    constexpr size_t kMinUses = 8, kMinShareOfWeights = 6, kMaxBytes = 64 << 20;
    Buffer<int64_t> uses(x_.columns);
    std::vector<int32_t> features;
    for (size_t row = 0; row < x_.rows; ++row) {
      x_.for_each_entry(row, [&](size_t feature, double) {  // whose index is yet to be checked
        if (feature >= x_.columns || ++uses[feature] != kMinUses) return;
        if (kMinShareOfWeights * weights_.row_size(feature) >= weights_.columns)
          features.push_back(feature);
      });
    }
    std::ranges::sort(features, std::greater(), [&](int32_t feature) { return uses[feature]; });
    features.resize(std::min(features.size(), kMaxBytes / (weights_.columns * sizeof(float))));
    return features;
  }

  const Matrix &x_, &weights_;
  Buffer<int32_t> places_;  // by feature: its row of the table, from 1
  Buffer<float> table_;
};

}  // namespace softmargin
