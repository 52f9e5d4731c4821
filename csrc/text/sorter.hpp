// Sorts a document's term numbers. Comparison sorts mispredict a branch for each number at each
// level; Batcher's bitonic network has no branch to mispredict, and fills whole registers.
#pragma once

#include <span>

#include "base/buffer.hpp"
#include "base/team.hpp"

namespace softmargin {

class Sorter {
 public:
  void operator()(std::span<uint32_t> numbers, Team& team);

 private:
  Buffer<uint32_t> scratch_;
};

}  // namespace softmargin
