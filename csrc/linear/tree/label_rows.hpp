// Which rows have each label, whether a row has one label or several.
#pragma once

#include "base/labels.hpp"
#include "base/matrix.hpp"

namespace softmargin {

class LabelRows {
 public:
  // `label_sets` is labels × classes. If it has no rows, each class is a label.
  LabelRows(const Labels& y, const Matrix& label_sets, size_t rows)
      : classes_(y, rows), sets_(label_sets), count_(sets_.rows > 0 ? sets_.rows : y.classes) {}

  size_t labels() const { return count_; }
  const std::vector<int32_t>& all() const { return classes_.all(); }

  template <class F>
  void for_each_row(size_t label, F f) const {
    const auto visit = [&](size_t own, double) {
      std::ranges::for_each(classes_.by_class()[own], f);
    };
    sets_.rows > 0 ? sets_.for_each_entry(label, visit) : visit(label, 1);
  }

  size_t size(size_t label) const {
    size_t rows = 0;
    for_each_row(label, [&](int32_t) { ++rows; });
    return rows;
  }

 private:
  RowsByClass classes_;
  Matrix sets_;
  size_t count_;
};

}  // namespace softmargin
