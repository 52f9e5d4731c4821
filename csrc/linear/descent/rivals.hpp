// The classes that matter to some rows of a Crammer–Singer machine, with their dual variables.
#pragma once

#include <span>
#include <vector>

namespace softmargin {

template <class Real>
struct Rival {
  int32_t label;
  Real dual;
  Real previous = 0;  // after the sweep before, for the momentum

  bool is_idle() const { return dual == 0 && previous == 0; }
};

// A list for each of a few rows. It starts with the row's own class, and has every class that
// is not idle.
template <class Real>
class RivalLists {
 public:
  using List = std::span<Rival<Real>>;

  size_t rows() const { return spans_.size(); }
  List operator[](size_t row) { return {items_.data() + spans_[row].begin, spans_[row].size}; }

  void append(std::span<const Rival<Real>> list) {
    spans_.push_back({items_.size(), list.size()});
    items_.insert(items_.end(), list.begin(), list.end());
  }
  void shorten(size_t row, size_t size) { spans_[row].size = size; }

 private:
  struct Span {
    size_t begin, size;
  };
  std::vector<Span> spans_;
  std::vector<Rival<Real>> items_;
};

}  // namespace softmargin
