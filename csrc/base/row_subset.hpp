// Some rows of a matrix, as a matrix. Sparse rows stay where they are.
#pragma once

#include "base/owned_matrix.hpp"

namespace softmargin {

class RowSubset {
 public:
  // The rows are distinct, and outlive this. x is no subset itself.
  RowSubset(const Matrix& x, std::span<const int32_t> rows) : view_(x) {
    if (rows.size() == x.rows && std::ranges::is_sorted(rows)) return;
    view_.rows = rows.size();
    if (x.is_sparse()) {
      view_.stored = 0;
      for (const int32_t row : rows) {
        begins_.push_back(x.begins[row]);
        ends_.push_back(x.ends[row]);
        view_.stored += x.row_size(row);
      }
      view_.tail_rows = rows.data();
      view_.begins = begins_.data();
      view_.ends = ends_.data();
      return;
    }
    const size_t bytes = x.columns * (x.double_values ? sizeof(double) : sizeof(float));
    values_ = Buffer<char>(rows.size() * bytes);
    for (size_t at = 0; at < rows.size(); ++at) {
      std::copy_n(static_cast<const char*>(x.values) + rows[at] * bytes, bytes,
                  &values_[at * bytes]);
    }
    view_.values = values_.data();
  }
  RowSubset(const RowSubset&) = delete;

  const Matrix& view() const { return view_; }

 private:
  Matrix view_;
  std::vector<int64_t> begins_, ends_;
  Buffer<char> values_;
};

}  // namespace softmargin
